from datetime import datetime

import pytest
from django.utils import timezone

from tests.support.product import load
from tests.support.records.attention import item, kind, member, policy


@pytest.fixture
def go_to(travel, settings):
    """Set the clock to an ISO time. It keeps running from there."""
    settings.SESSION_COOKIE_AGE = 10**9
    return lambda text: travel(
        seconds=(datetime.fromisoformat(text) - timezone.now()).total_seconds()
    )


@pytest.fixture
def ops():
    """An operator, who is owed a reminder of one overdue item."""
    client = member()
    load(kind(), policy(), item())
    return client
