"""Every release's database opens in this one. `write_dump.py` adds a release's dump."""

from collections import Counter
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import time_machine
from django.apps import apps
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from attention.facts.causes import KEY_PREFIX
from commerce.facts.orders import KEPT, REFUND_DUE
from commerce.models import Grant, Order, Payment
from sweepconsole.management.commands.migrate import grant_to
from sweeps import Context
from sweeps.db.encryption import Secret
from sweeps.journal import exceptions
from sweeps.models import Backoff, Cause, Endpoint, Event, SweepException, Workspace
from tests.data.dumps import Dump, contents
from tests.data.populated import SECRET_KEY
from tests.data.spare import new_database, spare_database, switched_to
from tests.data.working import assert_the_product_works
from tests.support import console
from tests.support.alerts import titles
from tests.support.product import manage, run
from tests.support.servers.postgres import APPLICATION

MEMBERS = "/settings/workspaces/acme/members/"
RENAMED = {
    "sweeps_backoff": ("deaths", "crashes"),
    "sweeps_endpoint": ("trouble", "last_error"),
    "sweeps_passresult": ("crashed", "pass_failed"),
    "sweeps_run": ("in_hand", "in_progress"),
    "sweeps_sweepexception": ("owner", "last_owner"),
}
DUMPS = sorted(Path(__file__).parent.glob("*.jsonl"))
LATER = timedelta(minutes=2)  # From a dump to its upgrade.


def missing(dump):
    """A migration that moves or rewrites a value on purpose has to say so here."""
    lost, dumped, tables = [], dump.tables, contents(apps)
    if "sweeps_connection" not in dumped:
        dumped = in_the_first_releases_terms(dump, tables)
    for table, rows in dumped.items():
        found = [{name: row.get(name, ...) for name in rows[0]} for row in tables.get(table, ())]
        lost += [(table, row) for row in rows if row not in found]
    return lost


def in_the_first_releases_terms(dump, tables):
    """Give today's `tables` the columns that it had, and return its tables to compare them with."""
    for payment in tables["commerce_payment"]:
        payment["disputed"] = payment["dispute"] == "open"
    for endpoint in tables["sweeps_endpoint"]:
        endpoint["resting_until"] = None  # The engine decides when to try again.
        endpoint |= {name: Secret(endpoint[name]).reveal() for name in ("url", "secret")}
    alerted = {each["cause_id"] for each in tables.get("sweeps_incident", ())}
    for cause in tables["sweeps_cause"]:
        cause["alerted"] = cause["id"] in alerted
    for table, (old, new) in RENAMED.items():
        for row in tables[table]:
            row[old] = row[new]
    # A breaker now counts its strikes. Which records fail, and their waits, are in their back-offs.
    breakers = [
        {name: each[name] for name in ("service", "is_open", "closed_at")}
        | {"strikes": len(each["strikes"])}
        for each in dump.tables["sweeps_breaker"]
    ]
    return dump.tables | {"sweeps_breaker": breakers}


def upgrade(dump):
    dump.load()
    call_command("migrate", verbosity=0)
    if connection.vendor == "postgresql":
        grant_to(APPLICATION)


def paid_by_order(dump):
    paid = Counter()
    for each in dump.tables["commerce_payment"]:
        paid[each["order_id"]] += (each["amount"] - each["refunded"]) * (
            each["status"] == "succeeded"
        )
    return paid


@pytest.mark.slow
@pytest.mark.parametrize("file", DUMPS, ids=lambda file: file.stem)
def test_a_releases_database_migrates_with_every_record_and_works(
    file, tmp_path, sandbox, travel, settings
):
    settings.SECRET_KEY = SECRET_KEY
    dump = Dump.parse(file.read_text(encoding="utf-8"))
    travel(seconds=(dump.taken_at + LATER - timezone.now()).total_seconds())
    # Today's schema need not be built again. PostgreSQL cannot copy a database that is in use.
    connection.close()
    is_at_hand = dump.is_current and connection.vendor == "sqlite"
    start = connection.settings_dict["NAME"] if is_at_hand else None
    with spare_database(tmp_path / "db.sqlite3", copy_of=start):
        upgrade(dump)
        assert missing(dump) == []
        assert Counter(dict(Order.objects.values_list("pk", KEPT))) == paid_by_order(dump)
        # What was under way stays with the default, so this warehouse never has to answer.
        another = ("--url", f"{sandbox.url}/no-such-route")
        assert manage("connect", "acme", "fulfillment", *another).code == 0
        assert_the_product_works(sandbox, [*console.pages().values(), MEMBERS])


def add_disputes_debts_and_shared_ids(tables):
    payments = {each["ref"]: each for each in tables["commerce_payment"]}
    payments["delivered-paid"].update(provider_ref="pi_1", disputed=True)
    payments["unheard-paid"].update(provider_ref="pi_1")
    told = tables["sweeps_sweepexception"]
    [due] = (each for each in told if each["kind"] == "refund_due")
    bounced = "A refund failed. It still counts as refunded here."
    about = {"id": 99, "kind": "refund_failed", "record_id": "3", "payload": {"amount": 1000}}
    told.append(due | about | {"message": bounced})
    due.update(closed_at=due["opened_at"], resolution="The buyer has gone.")
    return due["id"]


def add_a_crashed_run(tables):
    crashed = next(each for each in tables["sweeps_run"] if each["sweep"] == "checkout")
    in_hand = {"pass": "checkout.expire_grants", "keys": [[1, ["8", "9"]]]}
    crashed.update(status="running", finished_at=None, in_hand=in_hand)


def add_a_sent_alert(tables):
    for cause in tables["sweeps_cause"]:
        cause["alerted"] = cause["kind"] == "refund_due"
    [owed] = (each for each in tables["sweeps_cause"] if each["alerted"])
    about = {"id": 999, "pass_name": "deliveries.send_alerts", "record_id": "1"}
    tables["sweeps_operation"].append(
        tables["sweeps_operation"][0]
        | about
        | {"step": "alert", "key": "unanswered", "answered_at": None, "finished_at": None}
    )
    missed = {"id": 999, "kind": "alert_channel_failed", "severity": "warning"}
    missed |= {"workspace_id": None, "pass_name": "deliveries.send_alerts"}
    tables["sweeps_cause"].append(owed | missed | {"alerted": False, "open_count": 1})
    missed |= {"cause_id": 999, "record_type": "", "record_id": "", "closed_at": None}
    tables["sweeps_sweepexception"].append(tables["sweeps_sweepexception"][0] | missed)
    return owed["id"]


def add_owners_a_hand_back_and_parked_mail(tables):
    first, second = (each for each in tables["sweeps_sweepexception"] if each["cause_id"] == 2)
    first["owner"], second["owner"] = "ann", "bo"
    closed = {"id": 998, "owner": "cy", "closed_at": first["opened_at"]}
    tables["sweeps_sweepexception"].append(first | closed)

    cause = next(each for each in tables["sweeps_cause"] if each["id"] == 3)
    cause["acknowledged_by"] = "ann"
    key = KEY_PREFIX + cause["fingerprint"][:16]
    [item] = (each for each in tables["attention_item"] if each["key"] == key)
    about = {"kind": "item.handed_back", "record_type": "attention.item", "record_id": item["id"]}
    tables["sweeps_event"][-1].update(about)

    mailbox = tables["attention_mailbox"][0]
    parked = {"id": 99, "pass_name": "deliveries.send_reminders", "next_try_at": None}
    parked |= {"record_id": str(mailbox["id"]), "workspace_id": mailbox["workspace_id"]}
    tables["sweeps_backoff"].append(tables["sweeps_backoff"][0] | parked | {"failures": 5})
    return first["id"]


@pytest.fixture(scope="module")
def rare_cases(migrated, tmp_path_factory):
    """The first release's dump with rarer cases added, upgraded once, since migrating is slow."""
    dump = Dump.parse(DUMPS[0].read_text(encoding="utf-8"))
    add_a_crashed_run(dump.tables)
    cases = SimpleNamespace(
        owed_cause=add_a_sent_alert(dump.tables),
        anns_exception=add_owners_a_hand_back_and_parked_mail(dump.tables),
        closed_debt=add_disputes_debts_and_shared_ids(dump.tables),
    )
    with new_database(tmp_path_factory.mktemp("upgraded") / "db.sqlite3") as cases.database:
        with switched_to(cases.database), time_machine.travel(dump.taken_at + LATER):
            upgrade(dump)
            cases.upgraded_at = timezone.now()
        yield cases


@pytest.fixture
def upgraded(rare_cases, tmp_path, travel):
    """The test runs on its own copy of that database."""
    travel(seconds=(rare_cases.upgraded_at - timezone.now()).total_seconds())
    with spare_database(tmp_path / "db.sqlite3", copy_of=rare_cases.database):
        yield rare_cases


@pytest.mark.slow
def test_disputes_debts_and_shared_ids_carry_over_from_the_first_release(upgraded):
    owed = Order.objects.annotate(owed=REFUND_DUE).in_bulk([2, 3])
    assert (owed[2].written_off, owed[2].owed, owed[3].owed) == (500, 0, 1000)
    assert owed[2].written_off_at == SweepException.objects.get(pk=upgraded.closed_debt).closed_at
    found = {each.ref: each for each in Payment.objects.all()}
    assert (found["delivered-paid"].dispute, found["p1"].refunded) == ("open", 0)
    assert (found["unheard-paid"].status, bool(found["unheard-paid"].doubt)) == ("duplicate", True)
    assert found["part"].recheck_at == found["part"].at + timedelta(hours=1)
    grant = Grant.objects.get(ref="delivered/2")
    assert grant.series == Grant.series_of(grant.holder, grant.sku) != ""


@pytest.mark.slow
def test_a_run_that_crashed_in_the_first_release_still_names_its_suspects(upgraded):
    Workspace.objects.update(observing=True)
    run("checkout")
    suspects = Backoff.objects.filter(crashes=1).values_list("pass_name", "record_id")
    assert sorted(suspects) == [("checkout.expire_grants", key) for key in "89"]


@pytest.mark.slow
def test_an_alert_that_the_first_release_sent_is_not_repeated_and_is_resolved(
    upgraded, configure, receiver
):
    assert Cause.objects.get(pk=999).open_count == 0  # Nothing else would ever close it.
    Endpoint.objects.update(enabled=False)
    configure(ALERT_URLS=f"json://{receiver.address}/")
    others = [title for _, title in titles(receiver)]
    assert others
    assert not any("Refund due" in each for each in others)
    with transaction.atomic():
        of_cause = SweepException.objects.filter(cause=upgraded.owed_cause)
        exceptions.close(of_cause, "Paid.", Context(timezone.now()))
    [(_, title)] = titles(receiver)
    assert (title.startswith("Cleared in"), title.endswith(": Refund due")) == (True, True)


@pytest.mark.slow
def test_owners_hand_backs_and_parked_mail_carry_over_from_the_first_release(upgraded, smtp):
    of_cause = SweepException.objects.filter(cause=2).order_by("pk")
    assert [each.owner for each in of_cause] == ["bo", "bo", "cy"]
    note = Event.objects.get(kind="exception.noted", record_id=upgraded.anns_exception)
    assert note.reason.startswith("It was assigned to ann.")
    assert Cause.objects.get(pk=3).acknowledged_by == ""
    run("attention"), run("deliveries")
    assert smtp.told() == ["ops", "zoe"]
    assert not Backoff.objects.filter(pk=99).exists()
