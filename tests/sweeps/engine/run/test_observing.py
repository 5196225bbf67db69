"""Observing and pausing: what is due shows, and nothing is changed or called."""

import pytest

from sweeps.engine.run import work
from sweeps.models import Event, Operation, Schedule, SweepException, Workspace
from tests.support.product import counts, in_thread, run, tune
from tests.support.records.tickets import OPEN, WorkspaceFactory, closing, refs, tickets
from tests.support.servers.gateway import charging

STOPS = {
    "an observing workspace": ("observing", lambda _: Workspace.objects.update(observing=True)),
    "an observing pass": ("observing", lambda name: tune(name, mode="observing")),
    "a paused pass": ("paused", lambda name: tune(name, mode="paused")),
    "a paused sweep": (
        "paused",
        lambda _: Schedule.objects.get_or_create(sweep="lab", enabled=False),
    ),
}


@pytest.mark.parametrize("how", STOPS)
def test_no_kind_of_pass_changes_or_calls_anything(lab, gateway, how):
    tickets(3)
    closing(lab, brake_floor=1)
    lab.remote(OPEN)(charging(gateway.url))
    lab.watch(OPEN, kind="waiting")(lambda ticket, context: "Waiting")
    status, stop = STOPS[how]
    for pass_ in lab.passes:
        stop(pass_.full_name)
    results = run(lab, drain=True).values()
    assert [(each.status, counts(each)) for each in results] == [(status, {"due": 3})] * 3
    assert (len(refs("open")), gateway.requests) == (3, [])
    assert not any(model.objects.exists() for model in (Event, SweepException, Operation))


@pytest.mark.parametrize("how", STOPS)
def test_it_stops_a_pass_that_is_already_at_work(lab, monkeypatch, how):
    monkeypatch.setattr(work, "CHECKPOINT_SECONDS", 0)
    tickets(10)
    seen = closing(lab, kind="each")

    def stop_after_two(_):
        if len(seen) == 2:
            in_thread(lambda: STOPS[how][1]("lab.close_tickets"))()

    assert run(lab, progress=stop_after_two)["close_tickets"].done == 2


def test_live_workspaces_are_swept_beside_an_observing_one(lab):
    WorkspaceFactory(slug="acme", observing=True)
    tickets(2, "a", "acme"), tickets(1, "b", "bolt")
    closing(lab)
    result = run(lab)["close_tickets"]
    assert (result.status, counts(result), refs("closed")) == ("ok", {"due": 3, "done": 1}, {"b0"})
    assert result.note == "2 records left alone in observing workspaces."
