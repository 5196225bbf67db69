"""Compare a provider's export file with a workspace's payments, for the command or an upload."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO

from pydantic import ValidationError

from commerce.actions.reconciling import reconcile
from commerce.facts.exports import ProviderPayment
from commerce.models import Reconciliation
from sweepconsole.transfer.files import READING, Progress
from sweepconsole.transfer.mappings import PROVIDER_PAYMENT, Mapping
from sweepconsole.transfer.sheets.columns import columns_of
from sweepconsole.transfer.sheets.sheet import Sheet
from sweeps import Context
from sweeps.formats.base import Notes
from sweeps.formats.parsing import field_errors
from sweeps.models import Workspace
from sweeps.problems import Problem

COMPARING = "Comparing"


class _BadRows(Exception):
    """Raised after the last row, which is before `reconcile` writes anything."""


@dataclass(kw_only=True)
class Comparison:
    """One run. `reconcile` describes the period."""

    workspace: Workspace
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None
    progress: Progress = lambda step, done, total: None
    errors: Notes = field(default_factory=Notes)
    remarks: Notes = field(default_factory=Notes)
    rows: int = field(default=0, init=False)

    def run(
        self, file: IO[bytes], name: str, mapping: Mapping, context: Context
    ) -> Reconciliation | None:
        """The report, or None if there are `errors`. In that case nothing has changed."""
        try:
            return reconcile(
                self._payments(file, name, mapping),
                self.workspace,
                context,
                name=name,
                since=self.since,
                until=self.until,
                as_of=self.as_of,
                progress=lambda done: self.progress(COMPARING, done, self.rows),
            )
        except _BadRows:
            return None
        except Problem as problem:
            self.errors.add("", str(problem))
            return None

    def _payments(self, file: IO[bytes], name: str, mapping: Mapping) -> Iterator[ProviderPayment]:
        if mapping.type != PROVIDER_PAYMENT:
            raise Problem(f"In the mapping: type must be {PROVIDER_PAYMENT!r} to compare payments.")
        sheet = Sheet(file, name, mapping, columns_of(ProviderPayment), self.errors, self.remarks)
        for place, values in sheet:
            self.rows += 1
            self.progress(READING, self.rows, None)
            try:
                yield ProviderPayment.model_validate(values, context={"zone": self.workspace.zone})
            except ValidationError as error:
                for path, message in field_errors(error):
                    self.errors.add(place, f"{path}: {message}" if path else message)
        if self.errors.count:
            raise _BadRows
