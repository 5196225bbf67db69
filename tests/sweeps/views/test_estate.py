"""The estate that the benchmark measures is one that the engine could have left."""

import pytest
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from attention.models import Item
from benchmarks.estate import Estate, build, disturb, pages
from benchmarks.estate.loading import SMALLEST
from benchmarks.estate.offices import MEMBER
from benchmarks.estate.trials import Visitor, idle_run
from sweeps.declare.passes import catalog
from sweeps.models import Cause, SweepException
from tests.support.product import as_application, run


@pytest.mark.postgresql
def test_sweeps_find_nothing_to_repair_in_it_and_its_deep_pages_answer():
    estate = Estate(SMALLEST, timezone.now())
    with transaction.atomic():
        build(estate)
    with as_application():
        idle_run(estate)
    with transaction.atomic():
        disturb(estate)

    items = Item.objects.count()
    results = [each for sweep in catalog for each in run(sweep, at=estate.now).values()]
    assert [
        each.pass_name for each in results if each.done or each.failed or each.pass_failed
    ] == []
    assert Item.objects.count() == items
    assert SweepException.objects.open().count() == SMALLEST // 10
    assert Cause.objects.aggregate(open=Sum("open_count")) == {"open": SMALLEST // 10}

    deep = [url for name, url in pages.addresses().items() if name.endswith("deep")]
    with as_application():
        member = Visitor(estate, MEMBER)
        statuses = {member.fetch(url)[0] for url in deep}
    assert statuses == {200}
