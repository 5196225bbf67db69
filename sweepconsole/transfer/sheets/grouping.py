"""Group the rows of each cart or order, wherever they are in the file."""

from collections.abc import Iterable, Iterator
from typing import Any

from sweepconsole.transfer.sheets.columns import PAYMENTS
from sweepconsole.transfer.sheets.grids import LONGEST_ROW
from sweepconsole.transfer.sheets.rules import Row
from sweepconsole.transfer.sheets.sheet import Sheet
from sweepconsole.transfer.spool import Groups
from sweeps.formats.fields import MOST_CHILDREN

MOST_ROWS = 2 * MOST_CHILDREN  # One for each line, and one for each payment.
LARGEST = 2 * LONGEST_ROW

_JOINED = (
    "the same line is here with another payment, so it may be one line or two. "
    "Give that payment a row with no sku and quantity"
)


def grouped(rows: Iterable[Row]) -> Groups[tuple[int, Row]]:
    """Each record's rows, numbered through the whole file."""
    groups: Groups[tuple[int, Row]] = Groups()
    workspace = ref = ""
    for number, row in enumerate(rows):
        row_ref = row.text("ref") or row.place
        workspace, ref = row.text("workspace") or (workspace if row_ref == ref else ""), row_ref
        groups.add((workspace, ref), (number, row))
    return groups


class Record:
    """A record built from its rows. Later rows may repeat the record's own fields, or omit them."""

    def __init__(self, sheet: Sheet, rows: Iterator[tuple[int, Row]]) -> None:
        self.sheet = sheet
        self.data: dict[str, Any] = {}
        self._parts: dict[str, list[dict[str, Any]]] = {}
        self._places: dict[object, str] = {}  # Where each field, and each whole row, first was.
        self._payment_by_line: dict[str, dict[str, Any]] = {}
        numbered = self._bounded(rows)
        self.place = numbered[0][1].place if numbered else ""
        self._is_unbroken = all(n == numbered[0][0] + i for i, (n, _) in enumerate(numbered))
        currency = next(filter(None, (row.text("currency") for _, row in numbered)), "")
        for _, row in numbered:
            if (values := sheet.read(row, currency)) is not None:
                self._add(row, values)
        for name in self._parts.keys() & self.data.keys():
            sheet.errors.add(self.place, f"{name}: is given both as JSON and in columns of its own")
        self.data |= self._parts

    def _bounded(self, rows: Iterator[tuple[int, Row]]) -> list[tuple[int, Row]]:
        taken, size = [], 0
        for number, row in rows:
            taken.append((number, row))
            size += sum(len(cell.text) for cell in row.cells.values())
            if len(taken) > MOST_ROWS or size > LARGEST:
                limit = f"{MOST_CHILDREN:,} lines or payments"
                limit = f"{LARGEST:,} characters" if size > LARGEST else limit
                self.sheet.errors.add(taken[0][1].place, f"its rows have over {limit}{row.subject}")
                return []
        return taken

    def _add(self, row: Row, values: dict[str, Any]) -> None:
        parts: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            column = self.sheet.columns[name]
            parts.setdefault(column.part, {})[column.field] = value
        own, payment = parts.pop("", {}), parts.pop(PAYMENTS, None)
        if first := self._repeated(row, own, has_line=bool(parts)):
            why = f"it repeats the row at {first}, so its quantity would count twice{row.subject}"
            self.sheet.errors.add(row.place, f"{why}. Delete one, or add them up")
            return
        for name, given in own.items():
            first = self._places.setdefault(name, row.place)
            if self.data.setdefault(name, given) != given and name != "ref":
                why = f"{name}: differs from an earlier row with the same ref, at {first}"
                self.sheet.errors.add(row.place, why)
        for name, line in parts.items():
            # A join of lines and payments repeats each line once per payment.
            if payment and self._payment_by_line.setdefault(repr(line), payment) != payment:
                self.sheet.errors.add(row.place, _JOINED)
            self._parts.setdefault(name, []).append(line)
        if payment and self._places.setdefault(repr(payment), row.place) == row.place:
            self._parts.setdefault(PAYMENTS, []).append(payment)

    def _repeated(self, row: Row, own: dict[str, Any], *, has_line: bool) -> str:
        """The place of an earlier row that this one is a copy of, and not a further line."""
        if once := self.sheet.mapping.rows.once:
            return self._places.get(once, "") if once in own else ""
        # An export can have identical lines. It writes them together, each with its `hold`.
        if not has_line or "status" not in own or ("hold" in row.cells and self._is_unbroken):
            return ""
        first = self._places.setdefault(row.fingerprint, row.place)
        return "" if first == row.place else first
