"""From setting EMAIL_URL to the first email."""

from attention.models import Policy
from sweeps.models import Event
from tests.support.product import load, manage, run, run_all, told
from tests.support.records.attention import member, policy, tick
from tests.support.records.commerce import order, payment

ACME = "/settings/workspaces/acme/"
OFF = "Reminders are off in acme"


def test_a_refund_due_is_exactly_one_email_once_an_admin_turns_reminders_on(smtp, travel, settings):
    settings.SWEEPS_PUBLIC_URL = "https://sweeps.example.com"
    boss = member("boss", "admin")
    member("auditor", "viewer"), member("stranger", workspace="bolt")
    load(order("o-7", status="void", lines=[], payments=[payment()]))
    run_all(), tick(), tick()
    assert smtp.take() == []
    assert OFF in manage("sweep", "deliveries").out
    assert OFF in manage("sweep", "attention", "--workspace=acme").out
    assert all(OFF in boss.get(page).text for page in ("/attention/", "/settings/"))

    assert told(boss, f"{ACME}reminders/on/", {}).startswith("Reminders are on. People are")
    for _ in range(3):
        run_all(), tick(), travel(minutes=15)
    [message] = smtp.take()
    assert (message.recipients, message["Subject"]) == (
        ["boss@example.com"],
        "[acme] Reminder: Refund due",
    )
    assert "Order o-7" in message.text
    link = message.text.split(settings.SWEEPS_PUBLIC_URL)[1].split()[0]
    assert "1 open exception" in boss.get(link).text
    assert OFF not in manage("sweep", "deliveries").out + boss.get("/attention/").text


def test_the_switch_keeps_the_policys_figures_is_audited_once_and_stops_planned_mail(smtp, ops):
    boss = member("boss", "admin")
    load(policy(overdue_reminders=7), flags=["--update"])
    run("attention")
    for _ in range(2):
        told(boss, f"{ACME}reminders/off/", {})
    tick()
    assert (smtp.take(), Policy.objects.get().overdue_reminders) == ([], 7)
    assert Event.objects.get(actor="boss").payload == {"enabled": [True, False]}
    page = ops.get("/attention/").text
    assert ("An admin can turn them on" in page, ACME in page) == (True, False)


def test_the_switch_and_the_checklist_say_what_else_is_missing(sign_in, configure):
    def step():
        steps = root.get("/").context["checklist"].steps
        return next(each for each in steps if each.title == "Turn on reminders")

    root = sign_in()
    root.post("/settings/", {"slug": "acme", "time_zone": "UTC"})
    assert "EMAIL_URL" in told(root, f"{ACME}reminders/on/", {})
    assert (step().done, step().url) == (False, f"{ACME}#reminders")
    configure(EMAIL_URL="file:///unused")
    assert step().done
    assert "has an email address yet" in root.get(ACME).text
    member()
    assert "until the workspace goes live" in root.get(ACME).text
