"""Any file is imported whole and exports as it was stored, or is refused and changes nothing."""

import csv
import io
import json
import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweepconsole.transfer import IMPORTABLE
from sweepconsole.transfer.sheets import writer
from sweepconsole.transfer.sheets.columns import columns
from sweeps.models import Event
from tests.support import tables
from tests.support.product import export, import_bytes, load
from tests.support.properties import seeded
from tests.support.records import attention
from tests.support.records.commerce import (
    adjustment,
    assert_stock_is_conserved,
    billed_order,
    cart,
    grant,
    item,
    order,
    payment,
    record,
    stock,
    voucher,
)
from tests.support.records.hostile import CONTROL, UNSTORABLE, long

PAST, LATER = "2020-01-01T00:00:00Z", "2099-01-01T00:00:00Z"
BASE = [stock(supplier="north"), voucher("A"), attention.duty(), attention.kind()]
SAMPLES = [
    *BASE,
    cart(items=[item(), item("GIFT")]),
    order(payments=[payment()], adjustments=[adjustment()], lines=[item(), item("GIFT")]),
    order(status="fulfilled", payments=[payment("authorized")], lines=[item("GIFT", codes=["B"])]),
    billed_order("o1", (5, "40.00")),
    billed_order("o1", invoice={}),
    grant(),
    attention.policy(),
    attention.item(),
    attention.item(status="resolved", raised_at=PAST) | {"type": "attention_past_item"},
    record("generation", ref="q", status="working", request="Sales", created_at=PAST),
    record("request_key", key="k", expires_at=LATER),
]

TIMES = [*map(json.dumps, [PAST, LATER, "0001-01-01", "9999-12-31T23:59:59-23:59"])]
# Written as JSON, since Python cannot hold some of them as numbers.
EDGES = [
    *("null", "true", "false", "0", "1", "-1", "1.5", "1000000000", "[]", "{}", "[[]]", "[{}]"),
    *("1e400", "1e-400", "1e999999999"),
    *("9" * 30, "9" * 5000, '"1' + ",000" * 2000 + '"', '{"a": 1e-400, "b": ' + "9" * 400 + "}"),
    *map(json.dumps, ["", " ", "a", UNSTORABLE, long(200), long(2001), "0", "999999999999.99"]),
    *TIMES,
    *map(
        json.dumps,
        ["365 days", "99999999 weeks", "role:admin", ["A"], ["A", "A"], ["person:x"], "MUG"],
    ),
]


@cache
def fields_of(type_name):
    """The values that each field of the type and of its parts may well take, by its name."""
    schema = IMPORTABLE[type_name].shape.model_json_schema()
    found, shapes = {}, schema.get("$defs", {})
    for shape in (schema, *shapes.values()):
        for name, field in shape.get("properties", {}).items():
            text = json.dumps(field)
            words = [
                w for ref in re.findall(r"defs/(\w+)", text) for w in shapes[ref].get("enum", ())
            ]
            fitting = {"date-time": TIMES, "boolean": ["true"], "40.00": ['"0"', '"7"']}
            values = [v for sign, values in fitting.items() if sign in text for v in values]
            found.setdefault(shape["title"], {})[name] = [*map(json.dumps, words), *values]
    return schema["title"], found


PARTS = {"items": "ItemRecord", "lines": "LineRecord", "payments": "PaymentRecord"}
PARTS |= {"adjustments": "AdjustmentRecord", "installments": "InstallmentRecord"}


@st.composite
def mutated(draw, sample):
    """A line with up to three fields set, mostly to values that pass for them."""
    changed, values = json.loads(json.dumps(sample)), []
    own, fields = fields_of(sample["type"])
    parts = [(own, changed)]
    parts += [(PARTS[name], each) for name in PARTS for each in changed.get(name, ())]
    parts += [("InvoiceRecord", changed["invoice"])] if "invoice" in changed else []
    for number in range(draw(st.integers(1, 3))):
        title, part = parts[draw(st.integers(0, len(parts) - 1))]
        name = draw(st.sampled_from(sorted(fields[title])))
        fitting = fields[title][name] or ['"a"', "1"]
        values.append(draw(st.sampled_from(fitting if draw(st.integers(0, 2)) else EDGES)))
        part[name] = f"<{number}>"
    return re.sub(r'"<(\d)>"', lambda found: values[int(found[1])], json.dumps(changed)).encode()


def is_imported(content, *flags):
    before = Event.objects.count(), export()
    ended = import_bytes(content, *flags)
    assert not CONTROL.search(ended.out + ended.error)
    if ended.code:
        assert re.search(r"input(:\d+)?:? \S", ended.error)
        assert len(ended.error) < 20_000
        assert (ended.code, Event.objects.count(), export()) == (1, *before)
    return not ended.code


@pytest.mark.slow
@pytest.mark.postgresql
@seeded(12)
@given(st.sampled_from(SAMPLES), st.booleans(), st.data())
def test_a_changed_record_is_refused_or_survives_an_export_and_an_import(sample, exists, data):
    tables.empty()
    load(*BASE, *[sample] * exists)
    if is_imported(data.draw(mutated(sample)), "--update"):
        assert_stock_is_conserved()
        stored = export()
        tables.empty()
        load(*stored)
        assert export() == rebased(stored)


def rebased(records):
    """A refund that has not been sent starts from what its payment has had refunded by now."""
    for each in records:
        refunded = {part["ref"]: part["refunded"] for part in each.get("payments", ())}
        for part in each.get("adjustments", ()):
            if part["status"] == "in_progress" and "sent_at" not in part:
                part["refunded_before"] = refunded[part["payment"]]
    return records


def as_csv(sample):
    return "".join(writer.lines(sample["type"], [sample]))


@st.composite
def damaged(draw, content):
    start = draw(st.integers(0, len(content)))
    marks = st.sampled_from([b'"', b",", b";", b"\r", b"\n", b"\0", b"\xff\xfe", b"\\ud800", b"{"])
    return (
        content[:start] + draw(marks | st.binary()) + content[start + draw(st.integers(0, 300)) :]
    )


@pytest.mark.slow
@pytest.mark.sqlite
@seeded(20)
@given(st.sampled_from(SAMPLES), st.sampled_from(["jsonl", "csv", "cell", "bytes"]), st.data())
def test_a_damaged_file_is_imported_or_refused_with_its_place(sample, how, data):
    tables.empty()
    load(*BASE)
    flags = ["--type", sample["type"]]
    if how == "cell":
        rows = list(csv.reader(io.StringIO(as_csv(sample))))
        place = data.draw(st.integers(0, len(columns(sample["type"])) - 1))
        rows[1][place] = data.draw(st.sampled_from(EDGES)).strip('"')
        csv.writer(text := io.StringIO()).writerows(rows)
        is_imported(text.getvalue().encode(), *flags)
    elif how == "bytes":
        content = data.draw(st.binary())
        is_imported(content), is_imported(content, *flags)
    elif how == "csv":
        is_imported(data.draw(damaged(as_csv(sample).encode())), *flags)
    else:
        is_imported(data.draw(damaged(json.dumps(sample).encode())))
