"""Find a table's header, and the position of each column that a mapping reads."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import groupby

from sweepconsole.transfer.mappings import Mapping, Origin
from sweepconsole.transfer.sheets.columns import Column, Holds
from sweepconsole.transfer.sheets.grids import Header
from sweepconsole.transfer.sheets.zones import without_zone

COUNTED = "on_hand"  # The field that a table may have once for each location.

_MOST_COMPARED = 1000


def plain(header: str) -> str:
    """Normalize a header, so that "Pay by", "PAY_BY" and "payBy" are equal."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


@lru_cache(maxsize=4096)
def _spellings(cell: str) -> tuple[str, str]:
    return plain(cell), plain(without_zone(cell))


class Names:
    """The headers that a mapping looks for."""

    def __init__(self, columns: Sequence[Column], mapping: Mapping) -> None:
        self.columns = {column.name: column for column in columns}
        self.mapping = mapping
        named = (header for origin in mapping.columns.values() for header in origin.column)
        taken = set(map(plain, (*named, *mapping.ignore)))
        self.origins = {
            name: Origin(column=[name])
            for name in (self.columns if mapping.by_name else ())
            if plain(name) not in taken and name not in mapping.constants
        } | mapping.columns
        self.optional = set(map(plain, mapping.optional))
        self.required = [
            set(map(plain, origin.column))
            for name, origin in self.origins.items()
            if self.columns[name].required and not self.may_lack(name)
        ]
        self.known = {plain(each) for origin in self.origins.values() for each in origin.column}

    def may_lack(self, name: str) -> bool:
        if name == COUNTED and self.mapping.rows.locations_except:
            return True
        return set(map(plain, self.origins[name].column)) <= self.optional

    def best(self, candidates: Iterable[Header]) -> Header | None:
        """The first line that has every required column, or else the one that names the most."""

        def score(header: Header) -> tuple[int, int, int]:
            known = len(self.known & _names_in(header.cells))
            return known, len(header.cells) * (not known), -header.line

        closest = None
        for _, on_one_line in groupby(candidates, key=lambda header: header.line):
            if self.is_header((header := max(on_one_line, key=score)).cells):
                return header
            closest = max(closest or header, header, key=score)
        return closest

    def is_header(self, cells: Sequence[str]) -> bool:
        names = _names_in(cells)
        return bool(self.required) and all(names & each for each in self.required)


def _names_in(cells: Sequence[str]) -> set[str]:
    short = (cell for cell in cells[:_MOST_COMPARED] if 0 < len(cell) < 200)
    return {spelling for cell in short for spelling in _spellings(cell)}


class Layout:
    """Where one header has the columns that a mapping looks for."""

    def __init__(self, names: Names, header: Header) -> None:
        self.names, self.header = names, header
        self.further = list(dict.fromkeys(names.mapping.further_headers(names.columns)))
        self.positions: dict[str, list[int]] = defaultdict(list)  # By the mapping's header.
        for name, origin in names.origins.items():
            for each in origin.column:
                self.positions[each] = self._find(each, names.columns[name].holds == Holds.TIME)
        for each in self.further:
            self.positions[each] = self.positions[each] or self._find(each, False)
        self.found = {
            name: origin
            for name, origin in names.origins.items()
            if any(self.positions[each] for each in origin.column)
        }
        used = {place for places in self.positions.values() for place in places}
        excepted = names.mapping.rows.locations_except
        expected = {"", *map(plain, (*names.mapping.ignore, *excepted))}
        self.extra = {
            place: cell.strip()
            for place, cell in enumerate(header.cells)
            if place not in used and plain(cell) not in expected
        }
        self.locations = self.extra if excepted and COUNTED not in self.found else {}

    def errors(self) -> Iterator[str]:
        names, seen = (
            self.names,
            ", ".join(repr(each.strip()[:40]) for each in self.header.cells[:30]),
        )
        mapping = names.mapping
        ruled = {name for rule in mapping.rules for name in (*rule.set, *rule.take)}
        yield from (
            f"{each}: two columns have this header"
            for each, places in self.positions.items()
            if len(places) > 1
        )
        for name, column in names.columns.items():
            if name in self.found or (name == COUNTED and self.locations):
                continue
            if name in mapping.columns and (column.required or not names.may_lack(name)):
                wanted = " or ".join(map(repr, mapping.columns[name].column))
                yield f"{name}: there is no column {wanted}. The headers are {seen}"
            elif name in mapping.constants or name in ruled:
                continue
            elif mapping.by_name and (cell := self._near_miss(name)):
                flags = f"--column '{name}={cell}', or --ignore '{cell}'"
                yield f"Is {cell!r} meant as {name}? Pass {flags}"
            elif column.required:
                yield f"{name}: no column has it. Name one with --column {name}=HEADER, from {seen}"
        for each in self.further:
            if not self.positions[each] and plain(each) not in names.optional:
                yield f"there is no column {each!r}. The headers are {seen}"

    def _find(self, wanted: str, may_have_zone: bool) -> list[int]:
        """A mapping's header matches its exact spelling first. A field's own name matches any."""
        cells, name = list(enumerate(self.header.cells)), plain(wanted)
        is_own = self.names.mapping.by_name and wanted in self.names.columns
        exact = [place for place, cell in cells if cell == wanted and not is_own]
        alike = [place for place, cell in cells if name and _spellings(cell)[0] == name]
        zoned = [place for place, cell in cells if may_have_zone and _spellings(cell)[1] == name]
        return exact or alike or zoned

    def _near_miss(self, name: str) -> str:
        """One letter off is a typo. A longer name, such as customer_id, is another column."""
        extra = {plain(cell): cell for cell in self.extra.values()}
        alike = [each for each in extra if abs(len(each) - len(plain(name))) <= 1]
        close = get_close_matches(plain(name), alike, n=1, cutoff=0.8)
        return extra[close[0]] if close else ""
