"""Judge a batch of payments, together with what earlier exports showed of them.

The stored differences are locked as they are read. An older export never replaces a newer row.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from commerce.actions.reconciling.pairing import Pair
from commerce.facts import comparisons, our_side
from commerce.facts.comparisons import Verdict
from commerce.facts.exports import Coverage, ProviderPayment
from commerce.facts.our_side import Ours
from commerce.models import Difference
from commerce.models.reconciliations import Outcome
from sweeps.toolkit.db import among


class Case(NamedTuple):
    workspace_id: int
    pair: Pair
    as_of: datetime
    verdict: Verdict
    known: Sequence[Difference]  # Those stored under any of the pair's keys.

    @property
    def own(self) -> Difference | None:
        return next((each for each in self.known if each.key == self.pair.keys[0]), None)


def judge_pairs(
    pairs: Sequence[Pair], workspace_id: int, covered: Coverage, now: datetime
) -> list[Case]:
    """For pairs that each have a row of the provider's."""
    stored, refunds = _stored(pairs, workspace_id), defaultdict(list)
    for refund in our_side.refunds_of([pair.ours.pk for pair in pairs if pair.ours]):
        refunds[refund.payment_id].append(refund)
    cases = []
    for pair in pairs:
        known = [stored[key] for key in pair.keys if key in stored]
        ours, theirs, its_cover = pair.ours, pair.theirs, covered
        for each in known:
            if each.theirs and each.as_of > its_cover.as_of:
                theirs = ProviderPayment.model_validate(each.theirs)
                its_cover = Coverage(each.as_of, each.as_of, each.as_of)
        assert theirs
        if ours:
            verdict = comparisons.judge_pair(ours, refunds[ours.pk], theirs, its_cover, now)
            if verdict.outcome == Outcome.TOO_RECENT and pair.theirs:
                # An export of an earlier period looks older than it is, and may be the newer one.
                given = comparisons.judge_pair(ours, refunds[ours.pk], pair.theirs, covered, now)
                verdict = given if given.outcome == Outcome.MATCHED else verdict
        else:
            verdict = comparisons.judge_theirs(theirs, now)
        cases.append(Case(workspace_id, Pair(ours, theirs), its_cover.as_of, verdict, known))
    return cases


def judge_absent(
    payments: Sequence[Ours], workspace_id: int, covered: Coverage, now: datetime
) -> list[Case]:
    """For payments that the export has no row for. One that another export had is left out."""
    stored = _stored([Pair(each, None) for each in payments], workspace_id)
    cases = []
    for ours in payments:
        pair, verdict = Pair(ours, None), comparisons.judge_absence(ours, covered, now)
        known = [stored[key] for key in pair.keys if key in stored]
        if verdict.outcome != Outcome.NO_MONEY and not any(each.theirs for each in known):
            cases.append(Case(workspace_id, pair, covered.as_of, verdict, known))
    return cases


def judge_unpaired(ours: Ours, known: Difference) -> Case:
    verdict = comparisons.judge_ours(ours)
    return Case(known.workspace_id, Pair(ours, None), known.as_of, verdict, [known])


def _stored(pairs: Sequence[Pair], workspace_id: int) -> dict[str, Difference]:
    keys = [key for pair in pairs for key in pair.keys]
    stored = Difference.objects.filter(among("key", keys), workspace=workspace_id)
    return {each.key: each for each in stored.order_by("pk").select_for_update()}
