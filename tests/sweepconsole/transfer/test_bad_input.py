"""A bad file gets one message that names line, field and cause, and nothing is written.

A value that is not refused is stored as exactly what it means.
"""

import json
import re
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commerce.models import Cart, CartItem, Grant, Order, OrderLine, Payment, Stock, Voucher
from sweeps.models import Event, Workspace
from tests.support import tables
from tests.support.product import export, import_bytes, load, manage, try_import
from tests.support.properties import seeded
from tests.support.records import readings
from tests.support.records.commerce import cart, grant, item, order, payment, stock, voucher

GOOD = [
    {"type": "workspace", "slug": "acme", "time_zone": "Europe/Berlin"},
    stock(),
    order("first", payments=[payment(ref="taken")]),
]

BAD = {
    "type: is required": {"ref": "x"},
    "type: Unknown type 'crat'. Did you mean 'cart'?": {"type": "crat"},
    "type: event records can be exported, but not imported": {"type": "event"},
    "workspace: is required": grant(workspace=None),
    "workspace: 'a b' is not a slug": grant(workspace="a b"),
    "Did you mean 'Europe/Paris'?": {"type": "workspace", "slug": "b", "time_zone": "Europe/Pari"},
    "Unknown field 'pay_bye'. Did you mean 'pay_by'?": order(pay_bye="2026-01-01"),
    "ref: is required": cart(None),
    "ref: should have at least 1 character": cart(" "),
    "ref: should have at most 200 characters": cart("x" * 201),
    "holder: contains a NUL": grant(holder="a\0b"),
    "status: should be 'open', 'abandoned' or 'ordered' (got 'opne')": cart(status="opne"),
    "expires_at: '03/04/2026' is not a time": cart(expires_at="03/04/2026"),
    "expires_at: must be text": cart(expires_at=1772359200),
    "2026-10-25T02:30:00 falls in a clock change": cart(expires_at="2026-10-25T02:30:00"),
    "2026-03-29T02:30:00 falls in a clock change": cart(expires_at="2026-03-29T02:30:00"),
    "on_hand: should be greater than or equal to 0": stock("PEN", -1),
    "on_hand: must be a whole number": stock("PEN", True),
    "items[0].quantity: should be a valid integer": cart(items=[item(quantity=1.5)]),
    "items[1].quantity: should be greater than": cart(items=[item(), item(quantity=0)]),
    "items[0]: should be an object": cart(items=["MUG"]),
    "items[0].sku: Unknown SKU 'mugs'. Did you mean 'MUG'?": cart(items=[item("mugs")]),
    "lines[0].quantity: cannot reserve 10 of 'MUG': only 9": order(lines=[item(quantity=10)]),
    "cannot have an active hold": cart(status="abandoned", items=[item(hold="active")]),
    "currency: 'DOLLARS' is not an ISO 4217": order(currency="DOLLARS"),
    "total: '1,234' is not an amount": order(total="1,234"),
    "total: '-5' is not an amount": order(total="-5"),
    "total: must be less than": order(total="9" * 20),
    "total: 1.005 has more than the 2 decimals of USD": order(total="1.005"),
    "deposit: 50 is more than the total": order(deposit="50"),
    "refunded (41) is more than the amount": order(payments=[payment(refunded="41")]),
    "payments: two have the same ref": order(payments=[payment(), payment()]),
    "payments[0].ref: 'taken' belongs to order 'first'": order(payments=[payment(ref="taken")]),
    "order 'first' is also at input:3, with other values": order("first", total="1"),
    "stock 'MUG' is also at input:2": stock(),
    "metadata: is over 100,000 characters": order(metadata={"a": "x" * 100_000}),
    "lines: should have at most 1000 items": order(lines=[item()] * 1001),
    "payments: should have at most 1000": order(payments=[payment(ref=n) for n in range(1001)]),
    "status: it is reserved, but no open cart": voucher("A", status="reserved"),
    "lines[0].codes: each code must be": order(lines=[item(codes=["NOPE"])]),
    "metadata: is nested more than": order(metadata={"a": json.loads("[" * 40 + "]" * 40)}),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_record_is_named_and_nothing_is_imported(cause):
    ended = try_import([*GOOD, BAD[cause]])
    assert (ended.code, ended.out) == (1, "")
    assert ended.error.startswith("Nothing was imported: 1 error.\n  input:4: ")
    assert cause in ended.error
    assert (export(), Event.objects.count()) == ([], 0)


def test_a_payment_in_another_currency_than_its_stored_order_is_refused():
    load(*GOOD)
    ended = try_import([order("first", currency="EUR", payments=[payment()])])
    assert "input:1: payments: They are in EUR" in ended.error


LINE = json.dumps(grant(holder="Zoë", valid_until=None), ensure_ascii=False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'{LINE}\n{{"type": "grant", ', "input:2: not valid JSON"),
        (f"{LINE}\n[1]", "input:2: each line must be a JSON object"),
        (f'{LINE}\n{{"a": NaN}}', "input:2: not valid JSON: NaN"),
        (f'{LINE}\n{{"ref": "a", "ref": "b"}}', "input:2: ref: is given twice"),
        (json.dumps(stock()).replace("10", "1e999999999"), "on_hand: must be between 0 and"),
        (json.dumps(stock()).replace("10", "1e-999999999"), "on_hand: must be a whole number"),
        (json.dumps(stock()).replace("10", "9" * 5000), "or has an enormous number"),
        (f"{LINE}\n{'[' * 100_000}", "input:2: the JSON is nested too deeply"),
        (f"{LINE}\n{' ' * 5_000_000}", "input:2: the line is over"),
        (f"[{LINE}]", "Convert it with: jq"),
        (json.dumps(json.loads(LINE), indent=2), "1 error.\n  input:1: this is not JSON Lines"),
        ("sku,on_hand\nMUG,1\n", "1 error.\n  input:1: this is not JSON Lines"),
        (LINE.encode("cp1252"), "is not UTF-8"),
        (LINE.encode("utf-16")[:-1], "its text is damaged"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_bad_file_is_refused_with_the_cause(content, cause):
    ended = import_bytes(content if isinstance(content, bytes) else content.encode())
    assert (ended.code, export()) == (1, [])
    assert cause in ended.error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_however_an_editor_saved_it(encoding, newline):
    second = LINE.replace("g1", "g2").replace("Zoë", "Zoë\u2028")
    assert import_bytes(newline.join([LINE, "", f" {second}\t", ""]).encode(encoding)).code == 0
    assert dict(Grant.objects.values_list("ref", "holder")) == {"g1": "Zoë", "g2": "Zoë\u2028"}


def test_every_error_is_counted_and_the_first_are_listed():
    error = try_import([cart(f"c{n}", status="?") for n in range(60)]).error
    assert error.startswith("Nothing was imported: 60 errors.")
    assert error.endswith("... and 10 more")


def test_a_missing_file_undoes_the_files_before_it(tmp_path):
    (tmp_path / "a.jsonl").write_text(LINE)
    ended = manage("import_records", tmp_path / "a.jsonl", tmp_path / "b.jsonl")
    assert (ended.code, export()) == (1, [])
    assert "b.jsonl: No such file" in ended.error


WHEN = "2026-03-01T09:00:00Z"
CART = cart(expires_at=WHEN)
ORDER = order(created_at=WHEN, pay_by=WHEN, metadata={"a": 1}, payments=[payment(at=WHEN)])
# For each model: a file that stores one row of it, and the list in the last line that has the row.
FILES = {
    Workspace: (GOOD[:1], None),
    Stock: (GOOD[:2], None),
    Voucher: ([GOOD[0], voucher("A")], None),
    Grant: ([GOOD[0], grant(valid_until=WHEN)], None),
    Cart: ([*GOOD[:2], CART], None),
    CartItem: ([*GOOD[:2], CART], "items"),
    Order: ([*GOOD[:2], ORDER], None),
    OrderLine: ([*GOOD[:2], ORDER], "lines"),
    Payment: ([*GOOD[:2], ORDER], "payments"),
}
# A change to one of these fields can be valid in itself, and make another field wrong.
KNOCK_ON = {"workspace": r"\w+\[0\]\.sku: Unknown SKU", "type": "Unknown field"}


def file_of(model):
    """The file's records, and the part of them that the model's row is made from."""
    records, within = deepcopy(FILES[model])
    return records, records[-1][within][0] if within else records[-1]


def is_imported(model, field, value):
    """Fails unless the value is refused by line and field, or the whole row is stored as meant."""
    tables.empty()
    records, part = file_of(model)
    part[field] = value
    ended = try_import(records)
    if ended.code == 0:
        row = model.objects.get()
        meant = {name: readings.meant(name, each) for name, each in part.items()}
        assert {name: readings.stored(row, name) for name in part} == meant
        return True

    path = f"{within}[0].{field}" if (within := FILES[model][1]) else field
    causes = [rf"{re.escape(path)}\S*: \S", "not valid JSON: (NaN|-?Infinity)", KNOCK_ON.get(field)]
    assert (ended.code, ended.out, Workspace.objects.count()) == (1, "", 0)
    assert ended.error.startswith("Nothing was imported")
    assert re.search(f"input:{len(records)}: ({'|'.join(filter(None, causes))})", ended.error)
    return False


TIMES = [" 2026-03-01 ", "20260301", "2026-W09-7", "2026-07-01 09:30", "2026-03-01T09:00:00-03:30"]
NOT_TIMES = ["1772030100", "20260301 9", "2026-W09", "2026-03-01T09:00:00+01:75", "2026-02-30"]
# By field: its model, values that must be read, and near misses that must be refused.
SPELLINGS = {
    "code": (Voucher, [" Ab-1 ", "007", 7], [True, 1.5, " "]),
    "holder": (Grant, [" Zoë ", "", 7], [True, 1.5, None]),
    "status": (Grant, [" Expired "], ["expire", 0]),
    "on_hand": (Stock, [" 07 ", 7.0, 0], [False, 1.5, "1,000", "0x7"]),
    "currency": (Order, [" eur ", "JPY", "KWD"], ["$", 840]),
    "metadata": (Order, [{"a": [2**53 + 1, 0.1, 1e23, None, " x "]}, None], ["{}", []]),
    "amount": (Payment, ["19.9", 19.99, 7, " 0.07 "], [True, 0.001, "19,99", "$7"]),
    "at": (Payment, TIMES, NOT_TIMES),
    "valid_until": (Grant, [*TIMES, None], NOT_TIMES),
}


@pytest.mark.parametrize("field", SPELLINGS)
def test_an_unusual_value_is_read_exactly_and_a_near_miss_is_refused(field):
    model, readable, unreadable = SPELLINGS[field]
    assert [each for each in readable if not is_imported(model, field, each)] == []
    assert [each for each in unreadable if is_imported(model, field, each)] == []


FIELDS = [(model, field) for model in FILES for field in file_of(model)[1]]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.mark.slow
@seeded(150)
@given(st.sampled_from(FIELDS), JSON)
def test_any_value_in_any_field_is_stored_as_meant_or_refused_by_line_and_field(place, value):
    is_imported(*place, value)
