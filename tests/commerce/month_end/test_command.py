"""`reconcile`, and Stripe's export as it is read through its mapping."""

import json
from datetime import UTC, datetime

import pytest

from commerce.models import Difference, Reconciliation
from sweeps.models import Event, Workspace
from tests.support.product import import_bytes, load, manage
from tests.support.records.commerce import order, payment
from tests.support.records.tickets import open_exceptions
from tests.support.uploads import STRIPE_HEADER

PAID = "ch_1,2024-06-07 02:38:54,40.00,0.00,usd,true,pi_1,Paid,,in_1,cs_1\n"
STRANGER = 'ch_2,2024-06-08 10:00:00,"1,200.00",0.00,usd,true,pi_2,Paid,,,\n'


def paid(provider_ref="pi_1", **more):
    paying = payment(provider_ref=provider_ref, at="2024-06-07T02:38:54Z", **more)
    load(order(lines=[], created_at="2024-06-07T02:00:00Z", payments=[paying]))


@pytest.fixture
def reconcile(tmp_path):
    def run(rows, *flags, header=STRIPE_HEADER, mapping="stripe-payments"):
        (file := tmp_path / "export.csv").write_text(header + rows)
        return manage("reconcile", file, "--workspace=acme", f"--mapping={mapping}", *flags)

    return run


@pytest.mark.parametrize("known_as", ["ch_1", "pi_1", "in_1", "cs_1"])
def test_books_that_agree_exit_0_whichever_id_we_know(reconcile, known_as):
    paid(known_as)
    ended = reconcile(PAID)
    assert (ended.code, "Matched: 1 (" in ended.out) == (0, True)


def test_a_difference_exits_1_and_opens_one_exception_however_often_it_is_found(reconcile):
    paid()
    first, second = reconcile(PAID + STRANGER), reconcile(PAID + STRANGER, "--json")
    assert (first.code, second.code, "ch_2: Only theirs." in first.out) == (1, 1, True)
    report = json.loads(second.out)
    assert report["only_theirs"] == {"count": 1, "amounts": {"USD": "1200.00"}}
    assert ([each["provider_ref"] for each in report["findings"]], report["opened"]) == (
        ["ch_2"],
        0,
    )
    assert len(open_exceptions(kind="books_differ")) == 1
    event = Event.objects.filter(kind="reconciliation.finished").first()
    assert event.reason.startswith("From export.csv, compared by ")


def test_a_blank_dispute_means_none_only_if_the_export_has_that_column(reconcile):
    paid(dispute="lost")
    without = STRIPE_HEADER.replace("Dispute Status", "Description")
    assert reconcile(PAID, header=without).code == 0
    assert reconcile(PAID.replace("Paid,", "Paid,prevented")).code == 0
    ended = reconcile(PAID)
    assert (ended.code, "not disputed at the provider, and lost" in ended.out) == (1, True)


def test_rows_that_were_not_judged_are_counted_with_the_flag_that_judges_them(
    reconcile, api, capsys
):
    paid()
    api.pay("o1", ref="p1", refunded="10.00", at="2024-06-20T00:00:00Z")
    text, data = reconcile(PAID), reconcile(PAID, "--json")
    for told in (text.out, capsys.readouterr().err):
        assert "1 payment could not be judged" in told
        assert "--as-of" in told
    assert (text.code, data.code, json.loads(data.out)["too_recent"]["count"]) == (0, 0, 1)
    judged = reconcile(PAID, "--as-of=2024-07-01")
    assert (judged.code, "--as-of" in judged.out) == (1, False)


def test_bad_rows_are_named_and_nothing_changes(reconcile):
    paid()
    bad = PAID.replace("Paid", "Mislaid") + PAID.replace("usd", "xyz")
    ended = reconcile(STRANGER + bad, "--json")
    assert (ended.code, ended.out) == (1, "")
    assert "export.csv:3: Status: " in ended.error
    assert "export.csv:4: currency: " in ended.error
    assert (Reconciliation.objects.count(), Difference.objects.count()) == (0, 0)


def test_attempts_that_took_no_money_are_no_difference(reconcile):
    paid()
    rows = (
        ",2024-06-07 03:00:00,9.00,,usd,,pi_3,requires_payment_method,,,\n"
        ",2024-06-07 03:00:00,9.00,,usd,,,canceled,,,\n"
        "ch_4,2024-06-07 03:00:00,9.00,0.00,usd,false,pi_4,Failed,,,\n"
        "ch_5,2024-06-07 03:00:00,9.00,0.00,usd,false,pi_5,Uncaptured,,,\n"
        "ch_6,2024-06-07 03:00:00,900,900,jpy,true,pi_6,Refunded,,,\n"
    )
    ended = reconcile(PAID + rows, "--json")
    report = json.loads(ended.out)
    assert (ended.code, report["no_money"]["count"], len(report["remarks"])) == (0, 4, 1)


def test_the_period_is_in_the_workspaces_days_and_the_older_header_in_utc(reconcile):
    paid()
    Workspace.objects.update(time_zone="Asia/Tokyo")
    flags = ("--since=2024-05-01", "--until=2024-06-30", "--as-of=2024-07-02T00:00Z", "--json")
    older = STRIPE_HEADER.replace("Created date", "Created")
    report = json.loads(reconcile(STRANGER, *flags, header=older).out)
    assert [report[name][:16] for name in ("since", "until", "as_of")] == [
        *("2024-04-30T15:00", "2024-06-30T14:59", "2024-07-02T00:00")
    ]
    assert [(each["outcome"], each["at"][:13]) for each in report["findings"]] == [
        *(("only_theirs", "2024-06-08T10"), ("only_ours", "2024-06-07T02"))
    ]
    assert reconcile(PAID, "--since=June").code == 2


def test_another_providers_export_is_read_through_a_mapping_of_ones_own(reconcile, tmp_path):
    paid()
    Workspace.objects.update(time_zone="Europe/Berlin")
    (mapping := tmp_path / "bank.toml").write_text(
        'type = "provider_payment"\n[columns]\nid = "Nr"\ncreated_at = "Tag"\namount = "Betrag"\n'
        '[constants]\nstatus = "succeeded"\ncurrency = "USD"\n'
    )
    rows, header = "pi_1;07/06/2024 04:38;40,00\n", "Nr;Tag;Betrag\n"
    assert reconcile(rows, "--dates=day-first", header=header, mapping=mapping).code == 0
    assert Reconciliation.objects.get().since == datetime(2024, 6, 7, 2, 38, tzinfo=UTC)


def test_a_mapping_for_the_other_command_is_refused(reconcile):
    paid()
    assert "type must be 'provider_payment'" in reconcile(PAID, mapping="shopify-orders").error
    ended = import_bytes(b"", "--workspace=acme", "--mapping=stripe-payments")
    assert (ended.code, "Use reconcile" in ended.error) == (2, True)
