from django.db.models import Q
from django.utils import timezone

from sweeps import Due
from sweeps.status import why
from sweeps.toolkit.passes import AsOf
from tests.lab.models import Ticket
from tests.support.product import run
from tests.support.records.tickets import refs, tickets


def test_a_cached_rule_follows_the_setting_that_it_varies_with(lab):
    tickets(3)
    setting = {"ref": "none"}
    chosen = AsOf(lambda now: Q(ref=setting["ref"]), varies_with=lambda: setting["ref"])

    @lab.bulk(Due(Ticket, when={"It is open": ~Q(state="closed"), "It is chosen": chosen}))
    def close(rows, context):
        rows.update(state="closed")

    def due():
        readings = why.readings(Ticket.objects.all(), timezone.now(), only=["lab.close"])
        return [each.ref for each in readings if each.is_due]

    assert (due(), run(lab)["close"].due) == ([], 0)
    for ref in ("t2", "t0"):
        setting["ref"] = ref
        assert (due(), run(lab)["close"].done) == ([ref], 1)
    assert refs("closed") == {"t0", "t2"}
