"""A workspace's administrator manages its kinds, responsibilities and policy."""

import pytest

from attention.models import Kind, Policy, Responsibility
from sweeps.models import Event
from tests.support.forms import opened
from tests.support.product import load, serve
from tests.support.records.attention import (
    HOUR,
    duty,
    item,
    kind,
    member,
    policy,
    reminders,
    sweep,
    tick,
)
from tests.support.records.tickets import WorkspaceFactory

CADENCE = {"remind_before": "1 day", "remind_every": "4 hours", "overdue_reminders": 3}


@pytest.fixture
def boss():
    return member("boss", "admin", is_staff=True)


def add(client, model, slug="acme", **form):
    """Returns the form's errors."""
    form["workspace"] = WorkspaceFactory(slug=slug).pk
    response = client.post(f"/admin/attention/{model}/add/", form)
    return {} if response.status_code == 302 else response.context["adminform"].form.errors


def test_an_administrator_sets_the_workspace_up_and_people_get_told(boss, smtp):
    member("holder", "viewer")
    assert add(boss, "responsibility", name="billing", held_by=["holder"]) == {}
    escalation = {"escalate_after": "0 hours", "escalate_to": "responsibility:billing"}
    assert add(boss, "kind", name="invoice", severity="error", **escalation) == {}
    load(item())
    tick()
    assert smtp.told() == []
    assert add(boss, "policy", enabled="on", **CADENCE) == {}
    serve("attention"), sweep("deliveries")  # Without waiting for the schedule.
    assert smtp.told() == ["boss", "holder"]
    audited = Event.objects.filter(actor="boss").order_by("pk").values_list("kind", flat=True)
    assert list(audited) == ["responsibility.created", "kind.created", "policy.created"]
    for model in (Responsibility, Kind, Policy):
        base = f"/admin/attention/{model._meta.model_name}/"
        for path in (base, f"{base}add/", f"{base}{model.objects.get().pk}/change/"):
            assert boss.get(path).status_code == 200


def test_a_change_of_policy_takes_effect_in_the_next_run(boss):
    load(kind(), policy(), item(due=-5 * HOUR))
    sweep()
    boss.post(
        f"/admin/attention/policy/{Policy.objects.get().pk}/change/", {"enabled": "on", **CADENCE}
    )
    sweep()
    assert reminders() == [("boss", "overdue", 1), ("boss", "overdue", 2)]


def test_what_makes_no_sense_is_refused_with_its_cause(boss):
    member("boss", "admin", "bolt"), member("stranger", workspace="bolt")
    load(kind(), policy(), duty(workspace="bolt"))
    new = {"name": "new", "severity": "info"}
    refusals = {
        "already exists": add(boss, "kind", name="invoice", severity="info"),
        "needs somebody to go to": add(boss, "kind", **new, escalate_after="1 hour"),
        "Write a number of": add(boss, "kind", **new, remind_before="30"),
        "at least 15 minutes": add(boss, "kind", **new, remind_every="1 minute"),
        "Unknown responsibility": add(boss, "kind", **new, escalate_to="responsibility:billing"),
        "Not a member of acme: stranger": add(boss, "responsibility", name="x", held_by="stranger"),
        "Workspace already exists": add(boss, "policy", **CADENCE),
    }
    assert [cause for cause, errors in refusals.items() if cause not in str(errors)] == []
    assert (Kind.objects.count(), Responsibility.objects.count()) == (1, 1)


def test_nobody_else_sees_or_changes_them(boss):
    load(kind("theirs", workspace="bolt"))
    member("secret", workspace="bolt")
    change = f"/admin/attention/kind/{Kind.objects.get().pk}/change/"
    shown = boss.get("/admin/attention/kind/").text + boss.get("/admin/attention/kind/add/").text
    assert not any(word in shown for word in ("theirs", "bolt", "secret"))
    assert "workspace" in add(boss, "kind", "bolt", name="new", severity="info")
    boss.post(change, {"severity": "info"})
    operator = member("staff", workspace="bolt", is_staff=True)
    assert operator.post(change, {"severity": "info"}).status_code == 403
    assert Kind.objects.get().severity == "warning"


def test_a_form_that_was_open_undoes_nobody_elses_change(boss):
    member("holder")
    load(kind(), policy(), duty(holders=["boss"]))
    kinds, policies, duties = (
        opened(boss, f"/admin/attention/{m._meta.model_name}/{m.objects.get().pk}/change/", field)
        for m, field in ((Kind, "severity"), (Policy, "enabled"), (Responsibility, "held_by"))
    )
    kinds.save(retired="on"), policies.save(enabled=[]), duties.save(held_by=["holder"])
    kinds.save(severity="error"), policies.save(overdue_reminders=5), duties.save()
    assert Kind.objects.values_list("retired", "severity").get() == (True, "error")
    assert Policy.objects.values_list("enabled", "overdue_reminders").get() == (False, 5)
    assert "Somebody changed this to “holder”" in duties.save(held_by=[]).text
    changes = Event.objects.get(kind="responsibility.changed").payload
    assert changes == {"held_by": ["['boss']", "['holder']"]}
