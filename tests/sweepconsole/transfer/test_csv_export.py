"""An export to CSV is safe to open, and imports back unchanged."""

import csv
import io

from sweepconsole.transfer import ALL_TYPES, TYPES
from tests.support import tables
from tests.support.product import export, load, manage, run
from tests.support.records import attention
from tests.support.records.commerce import (
    adjustment,
    billed_order,
    cart,
    grant,
    item,
    minutes,
    order,
    payment,
    record,
    stock,
    voucher,
)


def test_every_type_exports_without_a_formula_and_imports_back_unchanged(tmp_path):
    odd = ["=1+1", "'=x", "@a;=b", '-é,"\r\n+', "NULL", "[x"]
    texts = [*odd, " padded ", "a\n=1", "\\N", "'NULL", '="x"', "\t=1", "'"]
    load(
        {"type": "workspace", "slug": "acme", "name": "=Acme", "time_zone": "Asia/Tokyo"},
        *(stock(on_hand=2000), *map(voucher, odd), cart("empty", 60, items=[])),
        cart("two", 60, items=[item(), item(), item("GIFT", 5)]),
        order(
            "dinars", currency="KWD", total="1.250", metadata={"=a": [1.5, ";=b"]}, customer=odd[3]
        ),
        order(
            "paid", payments=[payment()], adjustments=[adjustment()], lines=[item(), item("GIFT")]
        ),
        *(
            billed_order("billed"),
            *(grant(f"g{n}", holder=text) for n, text in enumerate(["", *texts])),
        ),
        *(
            attention.duty(holders=odd),
            attention.kind(**attention.TO_ADMINS),
            attention.policy(enabled=False),
        ),
        attention.item("-k", status="resolved", raised_at=minutes(-9))
        | {"type": "attention_past_item"},
        attention.item("-k", audience=["role:admin", "responsibility:billing"]),
        record("generation", ref="q", status="working", request=odd[3], created_at=minutes(0)),
        record("request_key", key="k", expires_at=minutes(5), answer={"status": 201}),
    )
    run()
    before = export()
    files = {
        name: manage("export_records", "--format=csv", "--type", name).out for name in ALL_TYPES
    }
    for name, text in files.items():
        rows = list(csv.reader(io.StringIO(text, newline="")))
        cells = [cell for row in rows for cell in row if not cell.lstrip("-").isdigit()]
        assert len(rows) > 1, name
        assert [cell for cell in cells if cell.lstrip()[:1] in tuple("=+-@") or ";=" in cell] == []

    tables.empty()
    for name in TYPES:
        (tmp_path / name).write_bytes(files[name].encode())
    paths = [tmp_path / name for name in TYPES]
    ended = manage("import_records", *paths, "--type", ",".join(TYPES))
    assert (ended.error, "Ignored" in ended.out) == ("", False)
    assert export() == before
