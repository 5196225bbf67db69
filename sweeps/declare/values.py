"""Read the money value of records, from the fields that their model registered."""

from collections import Counter
from operator import attrgetter
from typing import Any

from django.db.models import IntegerField, Model, QuerySet, Sum

from sweeps.declare.record_types import follow
from sweeps.declare.registry import record_type
from sweeps.text import money


def stakes(records: QuerySet[Any]) -> Counter[str]:
    """The total value of the records per currency, in minor units."""
    type_ = record_type(records.model)
    if type_.value is None:
        return Counter()
    amount, currency = type_.value
    sums = records.order_by().values_list(currency).annotate(sweeps_sum=Sum(amount))
    is_whole = isinstance(follow(type_.model, amount), IntegerField)
    return Counter(
        {
            str(code): money.as_minor(int(total) if is_whole else total, str(code))
            for code, total in sums
            if code and total is not None
        }
    )


def worth(record: Model) -> str:
    """The value of one record, formatted for display. Empty if it has none."""
    type_ = record_type(type(record))
    if type_.value is None:
        return ""
    amount, currency = (attrgetter(path.replace("__", "."))(record) for path in type_.value)
    return "" if amount is None else money.display(amount, currency)
