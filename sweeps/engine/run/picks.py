"""Try the records that a person has picked now, unless a pause or the brake forbids it.

Back-offs, breakers and limits do not apply.
"""

from collections.abc import Iterable, Iterator

from sweeps.db import retries
from sweeps.declare.passes import Pass
from sweeps.engine import claims
from sweeps.engine.job import LaneId, Pick
from sweeps.engine.run.dealing import lines
from sweeps.engine.run.dealing.dealer import Progress
from sweeps.engine.run.work import Work
from sweeps.models import Backoff, PassResult


def steps(work: Work, picks: Iterable[Pick]) -> Iterator[Progress]:
    """Reads only as many picks ahead as keep the calls going, since reading one may claim it."""
    with work.failures.contained():
        work.take_survey()
        if not work.prepare():
            return
        work.result = PassResult(pass_name=work.result.pass_name)
        tries = work.dealer.tries
        for pick in picks:
            work.result.due += 1
            if status := _obstacle(work, pick):
                pick.on_outcome(status)
                yield Progress.BUSY
                continue
            tries.add_pick(_lane(work.job.pass_, pick), pick.key, pick.on_outcome)
            if len(tries.listeners) > 3 * (tries.pool.width - 1):
                for progress in work.dealer.steps():
                    yield progress
                    if len(tries.listeners) <= 2 * (tries.pool.width - 1):
                        break
        yield from work.dealer.steps()


def _lane(pass_: Pass, pick: Pick) -> LaneId:
    if not pass_.has_lane_per_parent:
        return LaneId(pick.workspace_id)
    parents = retries.read_all_workspaces(lambda: claims.parents(pass_, [pick.key]))
    return LaneId(pick.workspace_id, str(parents.get(pick.key)))


def _obstacle(work: Work, pick: Pick) -> PassResult.Status | None:
    if not work.covers(pick.workspace_id):
        if not work.ready:
            return PassResult.Status(work.result.status)
        observing = pick.workspace_id in work.survey.observing
        return PassResult.Status.OBSERVING if observing else PassResult.Status.FAILED
    if pick.workspace_id in work.survey.braking.held:
        backoff = Backoff.objects.filter(pass_name=work.result.pass_name, record_id=pick.key)
        if not retries.read_all_workspaces(lines.past_the_brake(backoff).exists):
            work.result.status = PassResult.Status.BRAKED
            return PassResult.Status.BRAKED
    return None
