"""CSV as people save it gives the records that a clean file does, or says why it cannot."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweepconsole.transfer.mappings import Mapping
from sweepconsole.transfer.sheets import dates, numbers, records
from sweeps.formats import formulas
from sweeps.formats.base import Notes
from sweeps.problems import Problem
from tests.support.product import export, import_bytes, load, manage
from tests.support.records.commerce import stock

once = pytest.mark.sqlite  # These never reach the database.

CLEAN = """\
ref,status,terms,currency,total,created_at,pay_by,customer,sku,quantity
o1,pending,pay_now,EUR,1234.50,2026-03-25 09:00,2026-04-03,Zoë €,MUG,2
o1,pending,pay_now,EUR,1234.50,2026-03-25 09:00,2026-04-03,Zoë €,PEN,1
o2,void,pay_now,EUR,9.90,2026-03-26 15:30,,,MUG,1
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = (
    CLEAN.replace(",", ";")
    .replace("1234.50", "1.234,50 €")
    .replace("9.90", "9,90")
    .replace("2026-04-03", "03.04.2026")
)


@pytest.fixture
def read():
    """The records of a file, with its errors and remarks."""

    def objects(content, type_name="order", renamed=None, ignored=None, **formats):
        file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
        how = Mapping(
            type=type_name, by_name=True, columns=renamed, ignore=ignored, formats=formats
        )
        errors, remarks = Notes(), Notes()
        try:
            found = [*records.objects(file, "f", how, errors, remarks)]
        except Problem as problem:
            return [], str(problem), ""
        return [each for _, each in found], "\n".join(errors.first), "\n".join(remarks.first)

    return objects


SAVED = {
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "windows, far down": (HEADER + "\n" * 300_000 + "".join(ROWS)).encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separator line": f"sep=;\n{GERMAN}",
    "title": f'Orders, "March\nref\n\n,,,\n{CLEAN}',
    "headers": CLEAN.replace("created_at,pay_by", " Created At ,PayBy").replace("ref", "REF"),
    "empty rows": f"{HEADER}\n{ROWS[0]},,,,\n \n{ROWS[1]}{ROWS[2]}\n\n\x1a",
    "extra columns": "".join(f"x,{line[:-1]},,customer_id\n" for line in (HEADER, *ROWS)),
    "spaces": CLEAN.replace(",", ", "),
    "sorted by sku": HEADER + ROWS[0] + ROWS[2] + ROWS[1],
    "said once": f"{HEADER}{ROWS[0]}o1,,,,,,,,PEN,1\n{ROWS[2]}",
    "joined": f"{HEADER}{ROWS[0]}\ufeff{HEADER}{ROWS[1]}{ROWS[2]}",
    "grouped digits": CLEAN.replace("1234.50", '"1,234.50"').replace("MUG,2", "MUG,2.0"),
    "month names": CLEAN.replace("2026-04-03", '"April 3, 2026"'),
    "header with a line break": CLEAN.replace("pay_by", '"Pay\nby"'),
    "database nulls": CLEAN.replace("15:30,,", "15:30,\\N,NULL"),
    "kept as text": CLEAN.replace("o2", '="o2"').replace("9.90", "eur 9.90"),
    "times with dots": CLEAN.replace("2026-03-26 15:30", "26/3-2026 15.30"),
    "twelve hours": CLEAN.replace("2026-03-26 15:30", "Thu 26-Mar-26 3:30 P.M."),
    "order proven": CLEAN.replace("2026-04-03", "4/3/2026").replace("2026-03-25", "3/25/2026"),
}


@once
@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_is_the_same_records(read, how):
    assert read(SAVED[how])[:2] == (read(CLEAN)[0], "")


def test_orders_import_with_their_lines_and_payments_in_the_workspaces_zone():
    load({"type": "workspace", "slug": "acme", "time_zone": "Europe/Berlin"}, stock(), stock("PEN"))
    header, *rows = GERMAN.replace("ref", "Nr.").splitlines()
    paid = ";p1;succeeded;100,00;25.03.2026 10:00"
    extra = ";Payment ref;Payment status;Payment amount;Payment at;Notes"
    content = "\n".join([header + extra, rows[0] + paid, rows[1] + paid, rows[2]]).encode("cp1252")
    ended = import_bytes(content, "--type", "order", "--workspace", "acme", "--column", "ref=Nr.")
    assert all(each in ended.out for each in ("order: 2 created", "'Notes'", "Windows-1252"))
    first = export("--type", "order")[0]
    assert (first["total"], first["customer"], first["pay_by"]) == (
        "1234.50",
        "Zoë €",
        "2026-04-03T22:00:00Z",
    )
    assert [(each["sku"], each["quantity"]) for each in first["lines"]] == [("MUG", 2), ("PEN", 1)]
    assert [(each["amount"], each["at"]) for each in first["payments"]] == [
        ("100.00", "2026-03-25T09:00:00Z")
    ]


@once
@pytest.mark.parametrize(
    ("old", "new", "message", "flag", "field", "value"),
    [
        (
            "2026-04-03",
            "03/04/2026",
            "2026-04-03 with --dates day-first, or 2026-03-04 with --dates month-first",
            {"dates": "day-first"},
            "pay_by",
            "2026-04-03",
        ),
        (
            "2026-04-03",
            "25/04/26",
            "has a short year",
            {"dates": "day-first"},
            "pay_by",
            "2026-04-25",
        ),
        (
            "1234.50",
            '"1,234"',
            "1234 with --decimal point, or 1.234 with --decimal comma",
            {"decimal": "point"},
            "total",
            "1234",
        ),
        ("1234.50", "1.000", "is ambiguous", {"decimal": "comma"}, "total", "1000"),
        (
            "pay_by",
            "pay_bye",
            "Is 'pay_bye' meant as pay_by? Pass --column",
            {"renamed": {"pay_by": "pay_bye"}},
            "pay_by",
            "2026-04-03",
        ),
        ("pay_by", "pay_bye", "or --ignore 'pay_bye'", {"ignored": ["pay_bye"]}, "pay_by", None),
        (
            "ref",
            "Name",
            "ref: no column has it. Name one with --column ref=HEADER",
            {"renamed": {"ref": "name"}},
            "ref",
            "o1",
        ),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(
    read, old, new, message, flag, field, value
):
    content = (HEADER + ROWS[0]).replace(old, new)
    assert (read(content)[0], message in read(content)[1]) == ([], True)
    [found], errors, _ = read(content, **flag)
    assert (found.get(field), errors) == (value, "")


BAD = {
    "f:2: it has 11 cells, and the header 10": CLEAN.replace("1234.50", "1234,50"),
    "f:3: total: differs from an earlier row": HEADER + ROWS[0] + ROWS[1].replace("1234", "99"),
    "f:4: a quote is not closed": CLEAN.replace("void", '"void'),
    "f:1: sku: two columns have this header": CLEAN.replace("customer", "SKU"),
    "total: '$9.90' is not a number in EUR": CLEAN.replace("9.90", "$9.90"),
    "total: '-9.90' is not a number": CLEAN.replace("9.90", "-9.90"),
    "total: '9.234 501' is not a number": CLEAN.replace("9.90", "9.234 501"),
    "quantity: '2.5' is not a whole number": CLEAN.replace("MUG,2", "MUG,2.5"),
    "pay_by: '46115' is not a time": CLEAN.replace("2026-04-03", "46115"),
    "pay_by: 'April 2026' is not a time": CLEAN.replace("2026-04-03", "April 2026"),
    "09:00 CST' is not a time": CLEAN.replace("09:00", "09:00 CST"),
    "'03/04/2026' is ambiguous": CLEAN.replace("2026-04-03", "03/04/2026")
    .replace("2026-03-25", "25/03/2026")
    .replace("2026-03-26", "03/26/2026"),
    "f:2: the line is UTF-8, but others are not": (HEADER + ROWS[0]).encode()
    + ROWS[1].encode("cp1252"),
    "f:4: another header begins here": HEADER
    + ROWS[0]
    + ROWS[1]
    + HEADER.replace("ref", "billed,ref"),
    "'1.200 €' is ambiguous": CLEAN.replace("1234.50", "1.200 €"),
    "'3/4-2026' is ambiguous": CLEAN.replace("2026-04-03", "3/4-2026"),
    "'2026-04-03+01:00' is not a time": CLEAN.replace("2026-04-03", "2026-04-03+01:00"),
    "f:5: 'Total' looks like a row of totals": f"{CLEAN}Total,,,,1244.40,,,,,4",
    "f:3: the same line is here with another payment": "".join(
        f"{line[:-1]},{each}\n"
        for line, each in ((HEADER, "payment_ref"), (ROWS[0], 1), (ROWS[0], 2))
    ),
    "f:3: it repeats the row at f:2, so its quantity would count twice": HEADER + ROWS[0] * 2,
    "f:2: its rows have over 1,000 lines or payments (o1)": HEADER + ROWS[0] * 2001,
    "f:2: the line is over 10,000,000 characters": HEADER + "," * 10_000_001,
    "f:2: the row is over 10,000,000": HEADER + ('"' + "x" * 99_999 + '\n",') * 101,
    "f: no header is in its first lines": "x" * 100_001,
    "f:1: 'pay_by (CST)' does not name one time zone": CLEAN.replace("pay_by", "pay_by (CST)"),
    "is a workbook": b"PK\x03\x04",
    "looks like JSON Lines": '{"type":"order","ref":"o1"}',
    "type: is 'cart', not 'order'": f"type,{HEADER}cart,{ROWS[0]}",
}


@once
@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, cause):
    assert cause in read(BAD[cause])[1]


@once
def test_an_offset_keeps_its_sign_and_a_rounded_id_is_pointed_out(read):
    assert (
        dates.read("3 Apr 2026 3:05 pm GMT+2", dates.ORDERS, explicit=False)
        == "2026-04-03T15:05:00+02:00"
    )
    assert "may have rounded 4.00638E+12" in read("sku,on_hand\n4.00638E+12,1", "stock")[2]


@once
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_a_short_file_may_end_in_its_only_accent(read, encoding):
    [found], _, remarks = read("on_hand,sku\n1,Café".encode(encoding), "stock")
    assert (found["sku"], "Windows-1252" in remarks) == ("Café", encoding == "cp1252")


@once
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("ending", ["", "\r\n", "\r\n\x1a"])
def test_a_short_file_keeps_its_text(read, encoding, ending):
    for sku in ("MUG", "É", "£5", "Größe", "½ °C", "“x”…", "ÇÃO", "<meta charset=cp1252>é"):
        found, errors, _ = read(f"on_hand;sku\r\n1;{sku}{ending}".encode(encoding), "stock")
        assert ([each["sku"] for each in found], errors) == ([sku], "")


@once
def test_what_may_have_been_cut_off_or_swallowed_is_pointed_out(read):
    assert "f:3: it is the first with 2 cells" in read("sku,on_hand,x\nA,1,\nB,2", "stock")[2]
    assert "seems to hold the rows" in read('sku,on_hand,x\nA,1,"a\nB,2,b\nC,3,c"', "stock")[2]
    assert read(b"\xef\xbb\xbf\r\n") == ([], "", "")


@once
def test_later_rows_need_neither_workspace_nor_currency_and_a_local_symbol_is_read(read):
    first = ROWS[0].replace("EUR", "PLN").replace("1234.50", "1 234.50 zł")
    [found], errors, _ = read(f"workspace,{HEADER}acme,{first},o1,,,,1234.50 PLN,,,,PEN,1\n")
    assert (found["total"], len(found["lines"]), errors) == ("1234.50", 2, "")


@once
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["import_records", "f", "--type", "ordre"], "Did you mean 'order'?"),
        (["import_records", "f", "--dates", "day-first"], "needs --type"),
        (["import_records", "f", "--type", "stock", "--column", "SKU"], "FIELD=HEADER"),
        (["import_records", "f", "--type", "stock", "--column", "skus=A"], "Did you mean 'sku'?"),
        (["import_records", "f", "--type", "stock", "--encoding", "hex"], "is unknown"),
        (["import_records", "f", "--type", "stock,cart"], "or one for each"),
        (["export_records", "--format", "csv"], "one type"),
    ],
)
def test_bad_usage_exits_2(arguments, cause):
    ended = manage(*arguments)
    assert (ended.code, cause in ended.error) == (2, True)


@once
@settings(derandomize=True, max_examples=500, database=None, deadline=None)
@given(st.text("'\"=-+ ;\ta\n"), st.text("0123456789.,/-: TaprMZ+", max_size=24))
def test_any_text_is_restored_and_any_cell_is_a_value_or_a_clear_error(text, cell):
    assert formulas.restore(formulas.defuse(text)) == text
    for parse in (
        lambda: numbers.read(cell, numbers.MARKS),
        lambda: dates.read(cell, dates.ORDERS, explicit=False),
    ):
        try:
            parse()
        except ValueError as error:
            assert repr(cell) in str(error)  # noqa: PT017
