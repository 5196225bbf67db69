from datetime import datetime

import pytest
from django.utils import timezone


@pytest.fixture
def go_to(travel, settings):
    """Set the clock to an ISO time. It keeps running from there."""
    settings.SESSION_COOKIE_AGE = 10**9
    return lambda text: travel(
        seconds=(datetime.fromisoformat(text) - timezone.now()).total_seconds()
    )
