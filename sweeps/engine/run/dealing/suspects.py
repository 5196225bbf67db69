"""Try the records that a crashed run was processing: each alone, with no other call under way."""

from collections.abc import Callable, Iterator
from functools import partial

from sweeps.db.retries import read_all_workspaces
from sweeps.engine import backoff
from sweeps.engine.crashes import CRASHES_TO_PARK, KillsItsProcess
from sweeps.engine.job import Tally
from sweeps.engine.run.dealing.lines import Line
from sweeps.engine.run.dealing.tries import Tries


def try_each(
    tries: Tries, lines: list[Line], covers: Callable[[int | None], bool]
) -> Iterator[None]:
    """Take the lanes in rotation, and ignore limits: these records counted in the crashed run."""
    while lines := [each for each in lines if each.left and not tries.lane(each.lane).is_dropped]:
        for line in lines:
            if not (covers(line.lane.workspace_id) and tries.may_call(line.lane)):
                line.left = 0
                continue
            with tries.trying(line.lane, []):
                for key in line.take(1):
                    _try(tries, line, key)
            yield


def _try(tries: Tries, line: Line, key: str) -> None:
    """Park the record after too many crashes. A try that ends resets its count."""
    job, lane, tallies = tries.job, tries.lane(line.lane), list[Tally | None]()
    row = backoff.rows(job, [key])
    count = read_all_workspaces(row.values_list("crashes", flat=True).first) or 0
    tries.in_progress.forget()
    tries.listeners[key] = tallies.append
    tries.families.enter(key)
    lane.started.add(key)
    if count < CRASHES_TO_PARK:
        tries.start(lane, [key], [key])
        tries.finish_calls()
    else:
        with tries.trying(lane.id, [key]) as isolation, tries.watchdog:
            # A crash beyond the limit happened while parking the record, so skip `on_parked`.
            isolation.blame(key, KillsItsProcess(), react=count == CRASHES_TO_PARK)
    if any(each and not each.done for each in tallies):
        reset = partial(row.update, crashes=0 if count < CRASHES_TO_PARK else CRASHES_TO_PARK - 1)
        job.write(lane.id.workspace_id, lambda context: reset())
