from datetime import timedelta

import pytest
from django.core import checks
from django.db import connection
from django.db.models import DateTimeField, F, Func, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from queries.models import Generation
from sweeps import Due
from tests.support.product import load, manage, run
from tests.support.records.commerce import record

pytestmark = pytest.mark.postgresql


@pytest.fixture
def local_times():
    """A generation whose time, two hours from now, is written as in Los Angeles."""
    later = (timezone.now() + timedelta(hours=2)).isoformat()
    load(record("generation", ref="g1", status="working", request="x", created_at=later))
    change = (
        "ALTER TABLE queries_generation ALTER created_at TYPE {} USING timezone(%s, created_at)"
    )
    connection.cursor().execute(change.format("timestamp"), ["America/Los_Angeles"])
    yield
    connection.cursor().execute(change.format("timestamptz"), ["UTC"])


def flagged(**options):
    found = checks.run_checks(tags=["sweeps"], **options)
    return {each.obj: each.level for each in found if each.id == "sweeps.E007"}


def test_a_time_column_with_no_zone_is_an_error_except_for_a_migration(lab, local_times):
    named = Func(
        Value("America/Los_Angeles"),
        F("created_at"),
        function="timezone",
        output_field=DateTimeField(),
    )

    @lab.bulk(Due(Generation, at=Coalesce("finished_at", "created_at")))
    def guessed(rows, context): ...

    @lab.bulk(Due(Generation, at=named))
    def as_the_hint_says(rows, context): ...

    assert flagged()["lab.guessed"] == checks.ERROR
    assert flagged(databases=["default"])["lab.guessed"] == checks.WARNING
    assert "lab.as_the_hint_says" not in flagged()
    assert run(lab, only_passes=lab.passes[1:])["as_the_hint_says"].due == 0
    assert "created_at has no time zone" in manage("check", "--tag", "sweeps").error


def test_djangos_own_columns_pass():
    assert flagged() == {}
