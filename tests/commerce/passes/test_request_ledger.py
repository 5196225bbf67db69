from datetime import UTC, datetime

import pytest
from django.utils import timezone

from commerce.models import RequestKey
from tests.support.product import load, run
from tests.support.records.commerce import minutes, record

DAY = 24 * 60


@pytest.fixture(autouse=True)
def just_after_three(travel):
    travel(seconds=(datetime(2031, 5, 4, 3, 1, tzinfo=UTC) - timezone.now()).total_seconds())


def key(name, expires, completed=None):
    times = {"expires_at": minutes(expires), "completed_at": completed and minutes(completed)}
    return record("request_key", key=name, **times)


def kept():
    run()
    return set(RequestKey.objects.values_list("key", flat=True))


def test_of_an_old_key_a_live_claim_and_a_recent_key_only_the_first_is_purged():
    load(key("old", -8 * DAY, -8 * DAY), key("claim", 5), key("recent", -DAY, -DAY))
    assert kept() == {"claim", "recent"}


def test_the_purge_is_daily_and_catches_up_after_downtime(travel):
    load(key("claim", 5))
    travel(hours=23)
    assert kept() == {"claim"}
    travel(hours=6)
    assert kept() == set()
