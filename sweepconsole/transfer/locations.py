"""Add up the counts that an import's sheets give for one SKU at different locations."""

from dataclasses import dataclass
from typing import Any

from sweepconsole.transfer.json_lines import Objects
from sweepconsole.transfer.spool import Groups
from sweeps.formats.base import Notes


@dataclass(frozen=True)
class _Count:
    place: str
    location: str
    data: dict[str, Any]
    adding_file: int | None  # Its file's number, if all of that file's rows are to be added up.


class Counts:
    def __init__(self, default_workspace: str | None, errors: Notes, remarks: Notes) -> None:
        self.default_workspace, self.errors, self.remarks = default_workspace, errors, remarks
        self._groups: Groups[_Count] = Groups()

    def hold_back(self, stock: Objects, adding_file: int | None) -> Objects:
        """Keep the records that are part of a sum, and yield the others."""
        for place, data in stock:
            location = data.pop("location", "").strip()
            if {"sku", "on_hand"} <= data.keys() and (location or adding_file is not None):
                key = data.get("workspace", self.default_workspace), data["sku"].strip()
                self._groups.add(key, _Count(place, location.casefold(), data, adding_file))
            else:
                yield place, data

    def sums(self) -> Objects:
        for group in self._groups:
            first = next(group)
            total, seen = first.data | {"sku": first.data["sku"].strip()}, {first.location: first}
            for count in group:
                earlier = seen.setdefault(count.location, count)
                if earlier is count or self._may_add(count, earlier):
                    self._add(count, total, first.place)
            yield first.place, total

    def _may_add(self, count: _Count, earlier: _Count) -> bool:
        """Whether a second count at one location is further stock, and not the same stock again."""
        what = f"{count.data['sku'][:80]!r} is also at {earlier.place}"
        if count.adding_file is not None and count.adding_file == earlier.adding_file:
            self.remarks.add(count.place, f"{what}, and the counts are added up", kind="added")
            return True
        if count.data != earlier.data or count.data["on_hand"]:
            self.errors.add(count.place, f"{what}, at the same location. Keep one of them")
        return False

    def _add(self, count: _Count, total: dict[str, Any], first_place: str) -> None:
        for name, value in count.data.items():
            if name in ("on_hand", "reserved"):
                total[name] = total.get(name, 0) + value
            elif name != "sku" and total.setdefault(name, value) != value:
                self.errors.add(
                    count.place, f"{name}: differs from this SKU's row at {first_place}"
                )
