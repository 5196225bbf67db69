"""Users' own mappings, locations, time zones and workbooks."""

import io
import re
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

from commerce.models import Movement, Stock
from sweepconsole.transfer import mappings
from sweepconsole.transfer.files import Import, Source
from sweepconsole.transfer.sheets import workbooks
from sweepconsole.transfer.sheets.columns import Column, Holds
from sweepconsole.transfer.sheets.sheet import Sheet
from sweeps.formats.base import Notes
from sweeps.models import Workspace
from tests.support.product import as_application, export, import_bytes, load, manage, try_import
from tests.support.records.commerce import grant, order, stock

MAGENTO = re.search(r"```toml\n(.*?)```", Path("docs/mappings.md").read_text(), re.S)[1]
SOURCES = "source_code,sku,status,quantity\neu,A,1,6.8800\nus,A,1,5.0000\nus,B,1,15\n"
STOCK = ("--type=stock", "--workspace=acme")


def counts():
    return dict(Stock.objects.values_list("sku", "on_hand"))


@pytest.fixture
def mapped(tmp_path):
    def run(mapping, text, *flags):
        (tmp_path / "m.toml").write_text(mapping)
        return import_bytes(
            text.encode(), "--mapping", tmp_path / "m.toml", "--workspace=acme", *flags
        )

    return run


def test_locations_add_up_and_a_rerun_moves_nothing():
    content = b"SKU,Location,On hand\nMUG,North,15\nCUP,North,0\nMUG ,South,33\nCUP,North,0\n"
    for _ in range(2):
        assert import_bytes(content, *STOCK, "--update").error == ""
    assert (counts(), Movement.objects.count()) == ({"MUG": 48, "CUP": 0}, 1)


def test_a_file_for_each_location_adds_up_but_one_location_twice_does_not(tmp_path):
    for name in ("North", "South"):
        (tmp_path / name).write_text(f"SKU,{name}\nMUG,5\n")
    flags = "--mapping=shopify-inventory", "--workspace=acme"
    assert (
        "at the same location" in manage("import_records", *[tmp_path / "North"] * 2, *flags).error
    )
    manage("import_records", tmp_path / "North", tmp_path / "South", *flags)
    assert counts() == {"MUG": 10}


@pytest.mark.parametrize(
    "rows", ["MUG,,15\nMUG,,33", "MUG,,15\nMUG,,15", "MUG,N,15\nMUG,n,15", "MUG,N,15\nMUG,,15"]
)
def test_any_other_repeat_of_a_count_is_refused_with_both_places(rows):
    ended = import_bytes(f"sku,location,on_hand\n{rows}".encode(), *STOCK)
    assert ("input:2" in ended.error, "input:3" in ended.error, counts()) == (True, True, {})


def test_an_identical_repeat_counts_once():
    assert "order: 1 created\n" in load(stock(), *[order()] * 2).out
    assert "is also at input:1, with other" in try_import([grant(), grant(holder="x")]).error


@pytest.mark.parametrize(
    ("header", "cell", "flags", "meant"),
    [
        ("Valid until (UTC)", "2026-06-07 02:38", [], "2026-06-07T02:38:00Z"),
        ("valid_until_gmt", "2026-06-07", [], "2026-06-08T00:00:00Z"),
        ("Ends (UTC+2)", "2026-06-07 02:38", ["--column=valid_until=ends"], "2026-06-07T00:38:00Z"),
        ("Valid until (Europe/London)", "2026-06-07 02:38", [], "2026-06-07T01:38:00Z"),
        ("Valid until (UTC)", "2026-06-07 02:38 +01:00", [], "2026-06-07T01:38:00Z"),
        ("Valid until UTC", "2026-06-07 02:38", ["--time-zone=Asia/Dubai"], "2026-06-07T02:38:00Z"),
        (
            "Valid until (GST)",
            "2026-06-07 04:38",
            ["--time-zone=Asia/Dubai"],
            "2026-06-07T00:38:00Z",
        ),
        ("Valid until", "2026-06-07 09:38", [], "2026-06-07T00:38:00Z"),
    ],
)
def test_a_zone_comes_from_the_cell_the_header_the_flag_or_the_workspace(
    header, cell, flags, meant
):
    load({"type": "workspace", "slug": "acme", "time_zone": "Asia/Tokyo"})
    content = f"ref,status,holder,{header}\ng1,active,Ada,{cell}".encode()
    assert import_bytes(content, "--type=grant", "--workspace=acme", *flags).error == ""
    assert export("--type", "grant")[0]["valid_until"] == meant


def test_the_zone_flag_applies_to_json_lines_too():
    load(grant(valid_until="2026-06-07T09:00"), flags=["--time-zone=Asia/Tokyo"])
    assert export("--type", "grant")[0]["valid_until"] == "2026-06-07T00:00:00Z"
    assert try_import([], "--time-zone=Tokyo").code == 2


def test_a_fractional_count_is_refused_by_name_unless_the_mapping_rounds_it(mapped):
    refused = mapped(MAGENTO.replace("round_down = true", ""), SOURCES).error
    assert "input:2: on_hand: '6.8800' is not a whole number (A)" in refused
    out = mapped(MAGENTO, SOURCES).out
    assert (counts(), "6.8800 is rounded down (A)" in out) == ({"A": 11, "B": 15}, True)
    assert Workspace.objects.get().observing


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ("type = ", "is not valid TOML"),
        (MAGENTO.replace("[columns]", "[colums]"), "Did you mean 'columns'?"),
        (MAGENTO.replace("on_hand", "onhand"), "Did you mean 'on_hand'?"),
        (MAGENTO.replace('"stock"', '"stok"'), "Did you mean 'stock'?"),
        (MAGENTO.replace("source_code", "Depot"), "location: there is no column 'Depot'"),
        (MAGENTO + '[[rules]]\nwhen = { Stat = "0" }', "there is no column 'Stat'"),
        (MAGENTO + 'dates = "dmy"', "formats.dates: should be 'day-first'"),
    ],
)
def test_a_bad_mapping_is_refused_with_its_cause(mapped, mapping, cause):
    assert cause in mapped(mapping, SOURCES).error


def test_a_sheet_gives_typed_rows_for_any_columns():
    mapping = mappings.parse(b'type = "x"\n[columns]\namount = "Sum"\nat = "On (UTC)"', "m")
    columns = [Column("amount", "amount", Holds.AMOUNT, True), Column("at", "at", Holds.TIME)]
    file, errors = io.BytesIO(b"Sum;On (UTC)\n1.234,50;25/04/2026\nlots;\n"), Notes()
    assert list(Sheet(file, "f", mapping, columns, errors, Notes())) == [
        ("f:2", {"amount": "1234.50", "at": "2026-04-25T00:00:00+00:00"})
    ]
    assert errors.first == ["f:3: amount: 'lots' is not a number"]


def test_a_caller_gets_counts_remarks_and_progress_and_can_confine_the_import():
    steps = []
    how = Import(workspace="acme", confined=True, dry_run=True, progress=lambda *s: steps.append(s))
    mapping = mappings.built_in()["shopify-inventory"]
    with as_application():
        outcome = how.run([Source(io.BytesIO(b"SKU,On hand\nA,-1\n"), "f", mapping)])
        other = how.run([Source(io.BytesIO(b'{"type": "workspace", "slug": "bolt"}'), "f")])
    assert (outcome.counts["stock", "created"], outcome.remarks.count, export()) == (1, 1, [])
    assert steps[:2] == [("Reading", 1, None), ("Importing", 1, 1)]
    assert other.errors.first == ["f:1: workspace: must be 'acme' here, or left out"]


def workbook(formats=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(file)
    return file.getvalue()


def test_a_workbook_gives_the_values_that_its_cells_show():
    header = ["ref", "status", "terms", "currency", "total", "created_at", "pay_by", "deposit"]
    at = datetime.fromisoformat("2026-04-03T09:30")
    rows = [
        *(["Orders"], [], header),
        [42, "pending", "pay_now", "EUR", 0.1 + 0.2, at, date(2026, 4, 3)],
        ["o2", "pending", "deposit", "KWD", 1.234, "25.04.2026", None, "0,5"],
    ]
    content = workbook([("A4", "00000")], Notes=[["Read me"]], Orders=rows)
    assert import_bytes(content, "--type=order", "--workspace=acme").error == ""
    assert [
        (each["ref"], each["total"], each["created_at"], each.get("pay_by"), each.get("deposit"))
        for each in export("--type", "order")
    ] == [
        ("00042", "0.30", "2026-04-03T09:30:00Z", "2026-04-04T00:00:00Z", None),
        ("o2", "1.234", "2026-04-25T00:00:00Z", None, "0.500"),
    ]


def test_a_workbook_that_is_unclear_damaged_or_too_large_is_refused(monkeypatch):
    rows = [["sku", "on_hand"], ["A", 1], ["B", 1.5]]
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("a.csv", "sku")
    for cause, content in {
        "input[One]:3: on_hand: '1.5' is not a whole number": workbook(One=rows),
        "several sheets have these columns": workbook(One=rows, Two=rows),
        "cannot be read": archive.getvalue(),
    }.items():
        assert cause in import_bytes(content, *STOCK).error
    monkeypatch.setattr(workbooks, "LARGEST_UNZIPPED", 1000)
    assert "unzipped, it is over 1,000 bytes" in import_bytes(workbook(One=rows), *STOCK).error


def test_a_cell_with_no_value_is_refused_only_where_it_is_read():
    rows = [["sku", "on_hand", "supplier", "note"], ["A", 1, "=T(B9)", "=B2"]]
    refused = import_bytes(workbook(One=[*rows, ["#N/A", 1]]), *STOCK).error
    assert "input[One]:2: supplier: '=T(B9)' has no value" in refused
    assert "input[One]:3: sku: '#N/A' has no value" in refused
    with zipfile.ZipFile(io.BytesIO(workbook(One=rows))) as unsaved:
        parts = {name: unsaved.read(name) for name in unsaved.namelist()}
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, part in parts.items():  # This is how Excel saves a result that is empty.
            archive.writestr(name, part.replace(b'<c r="C2"', b'<c r="C2" t="str"'))
    assert (import_bytes(saved.getvalue(), *STOCK).error, counts()) == ("", {"A": 1})
