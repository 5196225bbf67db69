"""Format the results of the `sweep` command, as a table or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import ClassVar

from sweeps.declare.passes import Pass, Sweep
from sweeps.engine.run.preview import Preview
from sweeps.engine.run.runs import status_of
from sweeps.models import PassResult
from sweeps.status.health import SweepHealth
from sweeps.status.phases import Phase, phases
from sweeps.text.escaping import one_line
from sweeps.text.wording import every


@dataclass(frozen=True)
class Report:
    LOCKED: ClassVar[str] = "locked"

    sweep: Sweep
    status: str
    results: list[PassResult] = field(default_factory=list)
    samples: dict[str, list[str]] | None = None  # Only for a dry run.

    @classmethod
    def of_preview(cls, sweep: Sweep, previews: list[Preview]) -> "Report":
        results = [each.result for each in previews]
        samples = {each.result.name: each.first for each in previews}
        return cls(sweep, status_of(results), results, samples)

    @property
    def phases(self) -> list[Phase]:
        return phases(self.sweep, self.results)


def as_json(reports: Sequence[Report]) -> str:
    def pass_(result: PassResult) -> dict[str, object]:
        return {"name": result.name, "status": result.status, **PassResult.totals([result])}

    def phase(each: Phase) -> dict[str, object]:
        passes = [result.name for result in each.results]
        return {"name": each.name, "status": each.status, **each.counts, "passes": passes}

    def run(report: Report) -> dict[str, object]:
        passes = [pass_(result) for result in report.results]
        described = {"sweep": report.sweep.name, "status": report.status, "passes": passes}
        named = [phase(each) for each in report.phases if each.name]
        return described | {"phases": named} if named else dict(described)

    return json.dumps({"runs": [run(report) for report in reports]})


def table(reports: Sequence[Report], remarks: Mapping[str, str]) -> str:
    """`remarks` are more notes, by a pass's full name."""
    width = 2 + max((len(each.name) for report in reports for each in report.results), default=0)

    def row(name: str, status: str, counts: Iterable[str]) -> str:
        return f"  {name:<{width}}  {status:<12}" + "".join(f"{count:>9}" for count in counts)

    blocks = []
    for report in reports:
        dry = "" if report.samples is None else " (dry run: nothing was changed)"
        lines = [f"{report.sweep.name}: {report.status}{dry}"]
        if report.results:
            lines.append(row("pass", "status", PassResult.COUNTS))
        for phase in report.phases:
            if phase.name:
                lines.append(row(f"{phase.name}:", phase.status, _counts(phase.results)))
            for result in phase.results:
                name = f"  {result.name}" if phase.name else result.name
                lines.append(row(name, result.status, _counts([result])))
                notes = [*_notes(report, result), remarks.get(result.pass_name)]
                lines += [f"      {one_line(note)}" for note in notes if note]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _counts(results: Sequence[PassResult]) -> list[str]:
    return [f"{count:,}" for count in PassResult.totals(results).values()]


def _notes(report: Report, result: PassResult) -> list[str]:
    if report.samples is not None:
        first = report.samples[result.name]
        more = ", ..." if result.due > len(first) else ""
        return [result.note, f"Oldest first: {', '.join(map(repr, first))}{more}" if first else ""]
    if result.untried > 0 and not result.note and result.status in ("ok", "failed"):
        return [f"{result.untried:,} left for the next run. --drain does them all."]
    return [result.note]


def listing(
    sweeps: Sequence[SweepHealth], chosen: Mapping[Sweep, list[Pass]], *, as_json: bool
) -> str:
    described, lines = [], []
    for each in sweeps:
        passes = [one for one in each.passes if one.pass_ in chosen[each.sweep]]
        described.append(
            {
                "sweep": each.sweep.name,
                "state": each.state,
                "every_minutes": each.interval // timedelta(minutes=1),
                "passes": [
                    {"name": one.pass_.name, "kind": one.pass_.kind, "state": one.state}
                    for one in passes
                ],
            }
        )
        lines.append(f"{each.sweep.name}, {every(each.interval)}: {each.state}")
        width = max((len(one.pass_.name) for one in passes), default=0)
        for one in passes:
            state = "" if one.state == each.state else f"({one.state}) "
            lines.append(f"  {one.pass_.name:<{width}}  {state}{one.pass_.summary}")
    return json.dumps({"sweeps": described}) if as_json else "\n".join(lines)
