from commerce.models import RequestKey
from queries import actions
from tests.support.api import refused
from tests.support.product import run

ASKED = {"ref": "q1", "request": "Salaries by name"}
ANSWER = {"status": "succeeded", "outcome": "SELECT salary"}


def test_a_generation_starts_and_settles_once_and_its_text_is_copied_nowhere(api):
    assert api.post("/generations", **ASKED) == api.post("/generations", **ASKED)
    assert api.refusal("/generations", ref="q1", request="Another") == "already_exists"
    assert api.post("/generations/q1/settle", **ANSWER) == api.post(
        "/generations/q1/settle", **ANSWER
    )
    assert api.refusal("/generations/q1/settle", status="failed") == "conflict"
    assert ("alar" in str(api.read("/events")), RequestKey.objects.count()) == (False, 0)


def test_a_worker_that_comes_after_the_sweep_is_told_that_it_lost(api, travel):
    api.post("/generations", **ASKED)
    travel(minutes=7)
    run("queries")
    assert api.refusal("/generations/q1/settle", **ANSWER) == "generation_abandoned"


def test_a_crash_logs_none_of_the_text(api, monkeypatch, caplog):
    monkeypatch.setattr(actions, "start_generation", lambda _, ref, text, *a, **k: int(text))
    assert refused(api.send("/generations", ASKED))["code"] == "server_error"
    assert ("ValueError" in caplog.text, "Salaries" in caplog.text) == (True, False)
