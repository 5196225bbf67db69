import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from commerce.models import Stock
from sweepconsole import environment
from sweeps.api import throttle
from sweeps.models import Token
from tests.support.api import Api, refused
from tests.support.product import locked_elsewhere


@pytest.fixture
def limit(settings, monkeypatch, travel):
    """Set the limit, at the start of a minute."""

    def export(text):
        monkeypatch.setenv("API_RATE_LIMIT", text)
        settings.API_RATE_LIMIT = environment.api_rate_limit()
        travel(seconds=60 - timezone.now().timestamp() % 60)

    return export


def statuses(api, count):
    return [api.get("/").status_code for _ in range(count)]


def test_a_token_is_refused_until_retry_after_and_its_key_is_not_used_up(api, limit, travel):
    other, body = Api(), {"sku": "MUG", "on_hand": 1}
    limit("3/min")
    assert statuses(api, 4) == [200, 200, 200, 429]
    travel(seconds=20)
    response = api.send("/stock", body, key="once")
    problem, wait = refused(response), int(response["Retry-After"])
    assert (problem["code"], Stock.objects.count(), statuses(other, 1)) == (
        "rate_limited",
        0,
        [200],
    )
    assert "3 requests per minute" in problem["detail"]

    start = timezone.now().replace(second=0, microsecond=0)
    assert 60 - timezone.now().second <= wait <= 40
    travel(seconds=50 - (timezone.now() - start).total_seconds())
    wait = int(api.get("/")["Retry-After"])
    travel(seconds=wait)
    response = api.send("/stock", body, key="once")
    assert (response.status_code < 300, "Idempotent-Replayed" in response) == (True, False)
    assert (wait <= 10, statuses(api, 3)) == (True, [200, 200, 429])


def test_processes_share_the_count_in_few_writes_and_refuse_nothing_early(api, limit, monkeypatch):
    limit("500/min")
    statuses(api, 1)
    Token.objects.update(period_end=(timezone.now().timestamp() // 60 + 1) * 60, requests=470)
    processes, answered = [{}, {}], []
    with CaptureQueriesContext(connection) as queries:
        for number in range(40):
            monkeypatch.setattr(throttle, "_unshared", processes[number % 2])
            answered += statuses(api, 1)
    assert (answered[:30], answered[35:]) == ([200] * 30, [429] * 5)
    assert sum(each["sql"].startswith("UPDATE") for each in queries) == 6


def test_a_read_does_not_wait_for_a_lock_and_is_counted_all_the_same(api, limit):
    limit("4/min")
    statuses(api, 1)
    with locked_elsewhere(Token.objects.all()):  # On SQLite, that is the whole database.
        assert (statuses(api, 2), Token.objects.get().requests) == ([200, 200], 1)
    assert (statuses(api, 2), Token.objects.get().requests) == ([200, 429], 4)


@pytest.mark.sqlite
def test_the_limit_is_described_and_can_be_turned_off(api, limit):
    paths = api.read("/openapi.json")["paths"].values()
    answers = [each["responses"]["429"] for methods in paths for each in methods.values()]
    assert {name for each in answers for name in each["headers"]} == {"Retry-After"}
    limit("1/min")
    assert statuses(api, 2)[1] == 429
    limit("off")
    assert statuses(api, 2) == [200, 200]


@pytest.mark.sqlite
def test_a_limit_is_read_as_people_write_it_or_refused_with_an_example(monkeypatch):
    def read(text):
        monkeypatch.setenv("API_RATE_LIMIT", text)
        return str(environment.api_rate_limit())

    assert [read(each) for each in ("", "10/s", " 1,200 / Minute ", "50/5min", "9/day")] == [
        "6,000 requests per minute",
        "10 requests per second",
        "1,200 requests per minute",
        "50 requests per 5 minutes",
        "9 requests per day",
    ]
    for text in (
        "600",
        "0",
        "0/min",
        "-1/min",
        "1.5/s",
        "1,5/s",
        "5/0s",
        "5/month",
        "5/week",
        "5/10",
    ):
        with pytest.raises(ImproperlyConfigured, match=r"API_RATE_LIMIT must be off, or .*600/min"):
            read(text)
