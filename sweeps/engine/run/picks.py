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
            lane = _lane(work.job.pass_, pick, bool(tries.pool.limits))
            if status := _obstacle(work, pick, lane):
                pick.on_outcome(status)
                yield Progress.BUSY
                continue
            tries.add_pick(lane, pick.key, pick.on_outcome)
            if len(tries.listeners) > 3 * (tries.pool.width - 1):
                for progress in work.dealer.steps():
                    yield progress
                    if len(tries.listeners) <= 2 * (tries.pool.width - 1):
                        break
        yield from work.dealer.steps()


def _lane(pass_: Pass, pick: Pick, is_routed: bool) -> LaneId:
    if pass_.has_lane_per_parent:
        parents = retries.read_all_workspaces(lambda: claims.parents(pass_, [pick.key]))
        return LaneId(pick.workspace_id, str(parents.get(pick.key)))
    if not is_routed:
        return LaneId(pick.workspace_id)
    [pk] = pass_.record_type.pks([pick.key])
    routes = retries.read_all_workspaces(lambda: claims.connections(pass_, [pk]))
    return LaneId(pick.workspace_id, connection_id=routes.get(pk))


def _obstacle(work: Work, pick: Pick, lane: LaneId) -> PassResult.Status | None:
    if not work.covers(pick.workspace_id):
        if not work.ready:
            return PassResult.Status(work.result.status)
        observing = pick.workspace_id in work.survey.observing
        return PassResult.Status.OBSERVING if observing else PassResult.Status.FAILED
    if not work.settings.can_call(work.job.pass_.service, lane.connection_id):
        return PassResult.Status.UNCONFIGURED
    if pick.workspace_id in work.survey.braking.held:
        backoff = Backoff.objects.filter(pass_name=work.result.pass_name, record_id=pick.key)
        if not retries.read_all_workspaces(lines.past_the_brake(backoff).exists):
            work.result.status = PassResult.Status.BRAKED
            return PassResult.Status.BRAKED
    return None
