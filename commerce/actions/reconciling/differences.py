"""Keep an exception open for each difference, until the books agree or a person resolves it.

A difference that is found again as it was opens nothing, so a person's resolution stands. Every
function here runs in its caller's transaction, on the rows of one workspace.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import BigIntegerField, F, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Cast, Concat, JSONObject

from commerce.actions.flags import exceptions_about
from commerce.actions.reconciling.cases import Case, judge_pairs, judge_unpaired
from commerce.actions.reconciling.pairing import Pair, pair_up
from commerce.facts import our_side
from commerce.facts.exports import Coverage, ProviderPayment
from commerce.models import Difference, Payment
from commerce.models.reconciliations import DIFFERENT, Outcome
from sweeps import Context
from sweeps.toolkit.actions import events, exceptions
from sweeps.toolkit.db import among, id_list, insert_rows, locked, matching, pks_of, probed
from sweeps.toolkit.models import Severity, SweepException

KIND = Difference.EXCEPTION

_CAUSES = {
    Outcome.DIFFERING: "A payment differs from the provider's export.",
    Outcome.ONLY_THEIRS: "A payment is only in the provider's export.",
    Outcome.ONLY_OURS: "A payment is missing from the provider's export.",
}
_ADVICE = {
    Outcome.DIFFERING: "Look up the payment, or record on its order what the provider shows. "
    "If neither side can be corrected, resolve this.",
    Outcome.ONLY_THEIRS: "Report it on its order with this id as its provider_ref, or refund it at "
    "the provider and reconcile again.",
    Outcome.ONLY_OURS: "If the money never came, record the payment as failed. If it came another "
    "way, resolve this.",
}

_FIELDS = [each for each in Difference._meta.concrete_fields if not each.primary_key]
_IS_TOLD = probed(exceptions_about(Difference).open_by_record().filter(kind=KIND))


@dataclass
class Recorded:
    ids: dict[str, int] = field(default_factory=dict)  # Of the differences that stand, by key.
    resolved: set[int] = field(default_factory=set)  # Those that a person has accepted.
    opened: int = 0  # Exceptions.
    closed: int = 0


def record(cases: Sequence[Case], context: Context) -> Recorded:
    """Store the verdicts, and bring their exceptions into line."""
    standing = [old.pk for case in cases for old in case.known if not old.agreed_at]
    told = set(pks_of(matching(id_list(Difference, standing), _IS_TOLD)))
    saved = _save([each for case in cases for each in _after(case, context)])

    result, agreed, changed, reworded = Recorded(), [], [], []
    for case in cases:
        for old in case.known:
            if not old.agreed_at and saved[old.key].agreed_at:
                agreed.append(old.pk)
        if case.verdict.outcome not in DIFFERENT:
            continue
        before, after = case.own, saved[case.pair.keys[0]]
        result.ids[after.key] = after.pk
        if not before or before.agreed_at or before.signature != after.signature:
            changed.append(after)
        elif after.pk not in told:
            result.resolved.add(after.pk)
        elif before.why != after.why:
            reworded.append(after)

    _close(agreed, context)
    moved_on = id_list(Difference, told & {each.pk for each in changed})
    exceptions.close_for(moved_on, KIND, "The difference has changed.", context)
    found = id_list(Difference, (each.pk for each in changed))
    events.record(found, "difference.found", context, JSONObject(why="why"))
    _tell([*changed, *reworded], context)
    result.opened, result.closed = len(changed), len(told.intersection(agreed))
    return result


def compare_again(differences: QuerySet[Difference], context: Context) -> int:
    """Compare our side as it is now with each stored row. Return how many exceptions closed."""
    standing = list(locked(differences, agreed_at=None))
    payments = id_list(Payment, filter(None, (each.payment_id for each in standing)))
    ours = {each.pk: each for each in our_side.read(payments)}
    exports, rowless, claimed = defaultdict(list), [], set()
    for each in standing:
        payment = ours.get(each.payment_id or 0)
        if payment and (not each.theirs or payment.status == Payment.Status.DUPLICATE):
            rowless.append(judge_unpaired(payment, each))
        else:
            row = ProviderPayment.model_validate(each.theirs)
            exports[each.workspace_id, each.as_of].append(Pair(payment, row))
            claimed.add(each.payment_id)

    def claim(payment_id: int) -> bool:
        is_free = payment_id not in claimed
        claimed.add(payment_id)
        return is_free

    cases = []
    for (workspace_id, as_of), stored in exports.items():
        rows = [theirs for payment, theirs in stored if theirs and not payment]
        pairs = [pair for pair in stored if pair.ours] + pair_up(rows, workspace_id, claim)
        cases += judge_pairs(pairs, workspace_id, Coverage(as_of, as_of, as_of), context.now)
    # A payment that was only ours may have just been given the id of a row that was only theirs.
    cases += [case for case in rowless if case.known[0].payment_id not in claimed]
    return record(cases, context).closed


def _after(case: Case, context: Context) -> list[Difference]:
    """The case's differences as they should now be stored. The stored instances stay as read."""
    pair, verdict, own = case.pair, case.verdict, case.own
    values = {
        "our_state": pair.ours.state if pair.ours else "",
        **({"theirs": pair.theirs.as_json(), "as_of": case.as_of} if pair.theirs else {}),
    }
    if verdict.outcome in DIFFERENT:
        values |= {
            "workspace_id": case.workspace_id,
            "key": pair.keys[0],
            "ref": pair.provider_ref or (pair.ours.ref if pair.ours else ""),
            "payment_id": pair.ours and pair.ours.pk,
            "as_of": case.as_of,
            "found_at": own.found_at if own and not own.agreed_at else context.now,
            "agreed_at": None,
            **verdict._asdict(),
        }
    elif verdict.outcome != Outcome.TOO_RECENT:
        values["agreed_at"] = (own and own.agreed_at) or context.now
    # A row that now has a payment is compared under that payment's key.
    after = [
        _copy(old, {"agreed_at": old.agreed_at or context.now})
        for old in case.known
        if old is not own
    ]
    if own or verdict.outcome in DIFFERENT:
        after.append(_copy(own or Difference(), values))
    return after


def _copy(old: Difference, changes: dict[str, object]) -> Difference:
    return Difference(**{each.attname: getattr(old, each.attname) for each in _FIELDS} | changes)


def _save(differences: Sequence[Difference]) -> dict[str, Difference]:
    """Insert or update by key, so that two runs at once store one row. Return them by key."""
    by_key = {each.key: each for each in differences}
    rows = [[getattr(by_key[key], each.attname) for each in _FIELDS] for key in sorted(by_key)]
    pks = insert_rows(
        Difference, [each.name for each in _FIELDS], rows, unique=["workspace", "key"]
    )
    for key, pk in id_list(Difference, pks).values_list("key", "pk"):
        by_key[key].pk = pk
    return by_key


def _close(pks: Sequence[int], context: Context) -> None:
    agreed = id_list(Difference, pks)
    events.record(agreed, "difference.ended", context)
    exceptions.close_for(agreed, KIND, "The books no longer differ in this way.", context)


def _tell(differences: Sequence[Difference], context: Context) -> None:
    """Open or update the exceptions. Those of one outcome share a cause, but not a message."""
    its_own = Difference.objects.filter(pk=Cast(OuterRef("record_id"), BigIntegerField()))
    for outcome, cause in _CAUSES.items():
        if pks := [each.pk for each in differences if each.outcome == outcome]:
            exceptions.open_for(
                id_list(Difference, pks),
                KIND,
                cause,
                context,
                severity=Severity.ERROR,
                payload={"outcome": outcome},
                stake=F("stake"),
            )
            told = SweepException.objects.open().filter(
                among("record_id", map(str, pks)),
                record_type=Difference._meta.label_lower,
                kind=KIND,
            )
            advice = Value(f" {_ADVICE[outcome]}")
            why = Subquery(its_own.values("why"))
            told.update(message=Concat(why, advice, output_field=TextField()))
