"""How an app declares a button on its records."""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass, field

from django.db.models import Q
from django.db.models.expressions import BaseExpression
from django.forms import BaseForm


@dataclass(frozen=True)
class Action:
    """A button on a record. `run(queryset, context)` may return a sentence to show.

    when: the records that get the button.
    form: `form(record, data=, prefix=)`, whose cleaned data become keyword arguments of `run`.
    retries: the kinds of exception whose Retry button runs this action.
    approves: the kinds of exception whose Approve button runs this action, in bulk.
    writes_off: the kinds of exception that stand for a debt. Resolving such an exception runs this
        action, with the money at stake as `amount`.
    """

    run: Callable[..., object]
    _: KW_ONLY
    when: Q | BaseExpression = field(default_factory=Q)
    form: Callable[..., BaseForm] | None = None
    retries: Collection[str] = ()
    approves: Collection[str] = ()
    writes_off: Collection[str] = ()

    @property
    def summary(self) -> str:
        return " ".join((self.run.__doc__ or "").split())
