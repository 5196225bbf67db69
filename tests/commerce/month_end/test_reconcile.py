"""Comparing a provider's export with our payments."""

import csv
import io

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pydantic import ValidationError

from commerce.actions.reconciling import runs
from commerce.facts import findings
from commerce.models import Adjustment, Difference, Order, Payment, Reconciliation
from sweeps.models import SweepException, Workspace
from sweeps.problems import Problem
from tests.support.books import ago, compare, counted, row
from tests.support.product import act, counts, in_thread, load, run, told
from tests.support.records.commerce import order
from tests.support.records.tickets import open_exceptions


def paid(name="1", days=10, *, workspace="acme", ordered=None, refunds=(), **more):
    """A delivered order for $40, whose payment the provider knows as ch_NAME."""
    at = ago(days).isoformat()
    usual = {"status": "succeeded", "amount": "40.00", "provider_ref": f"ch_{name}", "at": at}
    return order(
        f"o{name}",
        workspace=workspace,
        status="fulfilled",
        lines=[],
        created_at=ago(ordered).isoformat() if ordered else at,
        payments=[{"ref": f"p{name}", **usual | more}],
        adjustments=[
            {"ref": f"r{name}{n}", "payment": f"p{name}", **each} for n, each in enumerate(refunds)
        ],
    )


def refund(days, status="succeeded", **more):
    ended = {} if status == "in_progress" else {"ended_at": ago(days).isoformat()}
    return {"amount": "10.00", "status": status, "created_at": ago(9).isoformat(), **ended, **more}


def month(*rows, **options):
    """An export of the payments of 30 to 6 days ago, taken 5 days ago."""
    return compare(*rows, **{"since": ago(30), "until": ago(6), "as_of": ago(5)} | options)


def differences():
    return {each.record_ref: each for each in open_exceptions(kind="books_differ")}


def follow_up():
    return counts(run("reconciler")["compare_changed_payments"])


def day(days):
    return ago(days).isoformat()


PI = {"provider_ref": "pi_1"}
# By name: our payment, their row, and the outcome.
PAIRS = {
    "the same": ({}, {}, "matched"),
    "known by its intent": (PI, {"payment_id": "pi_1"}, "matched"),
    "known by its session": ({"provider_ref": "cs_1"}, {"session_id": "cs_1"}, "matched"),
    "looked up": (
        {"provider_ref": "cs_1", "provider_id": "pi_1"},
        {"payment_id": "pi_1"},
        "matched",
    ),
    "known by our ref": ({"provider_ref": ""}, {"ref": "p1"}, "matched"),
    "a row with no charge": (
        {**PI, "status": "pending"},
        {"id": "", "payment_id": "pi_1", "status": "pending"},
        "matched",
    ),
    "another amount": ({}, {"amount": "45.00"}, "differing"),
    "another currency": ({}, {"currency": "eur"}, "differing"),
    "a lost callback": ({"status": "pending"}, {}, "differing"),
    "declined here, paid there": ({"status": "failed", "days": 1}, {}, "differing"),
    "declined there": ({}, {"status": "failed"}, "differing"),
    "declined on both sides": ({"status": "cancelled"}, {"status": "failed"}, "matched"),
    "this attempt declined, whatever we heard later": (
        {"days": 1},
        {"status": "failed"},
        "differing",
    ),
    "paid at a later attempt": (
        {**PI, "days": 5.5},
        {"payment_id": "pi_1", "status": "failed"},
        "too_recent",
    ),
    "never captured": ({}, {"captured": False}, "differing"),
    "authorized on both sides": ({"status": "authorized"}, {"captured": False}, "matched"),
    "captured after the export": ({"days": 4}, {"captured": False}, "too_recent"),
    "released there": (
        {"status": "authorized"},
        {"captured": False, "refunded": "40"},
        "differing",
    ),
    "captured in part": ({"amount": "30.00"}, {"refunded": "10.00"}, "matched"),
    "returned after the export": ({"status": "failed", "returned_at": day(4)}, {}, "too_recent"),
    "returned before it": ({"status": "failed", "returned_at": day(7)}, {}, "differing"),
    "refunded on both sides": ({"refunds": [refund(8)]}, {"refunded": "10"}, "matched"),
    "refunded only there": ({}, {"refunded": "10"}, "differing"),
    "refunded only here": ({"refunds": [refund(8)]}, {}, "differing"),
    "no column for refunds": ({"refunds": [refund(8)]}, {"refunded": None}, "matched"),
    "refunded after the export": ({"refunds": [refund(4)]}, {}, "too_recent"),
    "refunded before and after": ({"refunds": [refund(8), refund(4)]}, {}, "differing"),
    "a total that rose after it": ({"refunded": "10", "refunds_at": day(4)}, {}, "too_recent"),
    "a total that rose before it": ({"refunded": "10", "refunds_at": day(7)}, {}, "differing"),
    "a refund under way": (
        {"refunds": [refund(8, "in_progress")]},
        {"refunded": "10"},
        "too_recent",
    ),
    "a refund that bounced later": (
        {"refunds": [refund(4, "failed")]},
        {"refunded": "10"},
        "too_recent",
    ),
    "a refund that bounced earlier": (
        {"refunds": [refund(8, "failed")]},
        {"refunded": "10"},
        "differing",
    ),
    "a credit and cash": (
        {"refunds": [refund(8, kind="credit"), refund(8, outside=True)]},
        {},
        "matched",
    ),
    "disputed there": ({}, {"dispute": "open"}, "differing"),
    "disputed on both sides": ({"dispute": "inquiry"}, {"dispute": "open"}, "matched"),
    "disputed only here": ({"dispute": "lost"}, {"dispute": "none"}, "differing"),
    "no column for disputes": ({"dispute": "lost"}, {}, "matched"),
    "disputed after the export": (
        {"dispute": "open", "dispute_at": day(4)},
        {"dispute": "none"},
        "too_recent",
    ),
    "won, and never heard of": ({}, {"dispute": "won"}, "matched"),
    "won after the export": (
        {"dispute": "won", "dispute_at": day(4)},
        {"dispute": "open"},
        "too_recent",
    ),
    "lost there": ({"dispute": "open", "dispute_at": day(4)}, {"dispute": "lost"}, "differing"),
    "refunded there just now": ({}, {"refunded": "10", "refunded_at": day(0)}, "too_recent"),
}


@pytest.mark.parametrize(("ours", "theirs", "outcome"), PAIRS.values(), ids=list(PAIRS))
def test_a_pair_differs_only_if_time_cannot_explain_it(ours, theirs, outcome):
    load(paid(**ours))
    assert counted(month(row(**theirs))) == {outcome: 1}
    assert len(differences()) == (outcome == "differing")


def test_each_kind_of_difference_is_an_exception_that_says_what_to_do_and_no_money_changes():
    load(paid("1"), paid("2", refunds=[refund(8)]), paid("3"))
    before = [list(model.objects.values()) for model in (Order, Payment, Adjustment)]
    report = month(
        row("ch_1", amount="45.00"),
        row("ch_2", refunded="10"),
        row("ch_4", currency="jpy", amount="900"),
    )

    assert counted(report) == {"matched": 1, "differing": 1, "only_theirs": 1, "only_ours": 1}
    assert (report.opened, report.differences, report.finished) == (3, 3, True)
    found = differences()
    assert {ref: (each.stake, each.currency) for ref, each in found.items()} == {
        "ch_1": (500, "USD"),
        "ch_3": (4000, "USD"),
        "ch_4": (900, "JPY"),
    }
    assert "$45.00 at the provider, and $40.00 here. Look up" in found["ch_1"].message
    assert findings.summary(report)["only_theirs"] == {"count": 1, "amounts": {"JPY": "900"}}
    assert [list(model.objects.values()) for model in (Order, Payment, Adjustment)] == before


def test_attempts_that_hold_no_money_are_no_difference_in_any_order():
    load(paid(provider_ref="pi_1"))
    rows = [
        row("ch_declined", payment_id="pi_1", status="failed"),
        row("ch_paid", payment_id="pi_1"),
        row("ch_stranger", status="failed"),
        row("ch_held", captured=False),
        row("ch_given_back", refunded="40.00"),
    ]
    for each in (rows, rows[::-1]):
        assert counted(month(*each)) == {"matched": 1, "no_money": 4}


def test_money_that_one_side_counts_twice_is_a_difference():
    load(
        paid("1"),
        paid("2", provider_ref="pi_1"),
        paid("3", provider_ref="in_3", provider_id="pi_b"),
    )
    twice = [row(f"ch_{n}", payment_id=f"pi_{n}", invoice_id="in_3") for n in "ab"]
    report = month(row("ch_1", payment_id="pi_1"), *twice)
    assert counted(report) == {"matched": 2, "only_ours": 1, "only_theirs": 1}
    assert (set(differences()), follow_up()) == ({"pi_1", "ch_a"}, {})


def test_a_repeated_row_counts_once_and_two_versions_of_one_are_refused():
    load(paid())
    first = row()
    with pytest.raises(Problem, match="'ch_1', but differ in amount"):
        month(row("ch_2"), first, row(created_at=first.created_at, amount="41"))
    assert (Reconciliation.objects.count(), differences()) == (0, {})
    assert counted(month(first, first, first)) == {"matched": 1, "repeated": 2}


@pytest.mark.parametrize(
    ("cells", "complaint"),
    [
        ({"id": ""}, "is empty"),
        ({"amount": "1.005"}, "decimals of USD"),
        ({"refunded": "41"}, "more than the amount"),
        ({"currency": "dollars"}, "currency code"),
    ],
)
def test_a_row_that_makes_no_sense_is_refused(cells, complaint):
    with pytest.raises(ValidationError, match=complaint):
        row(**cells)


def test_only_payments_that_the_export_must_have_are_missing_from_it():
    load(
        *(paid(name, days) for name, days in {"before": 21, "inside": 15, "after": 9}.items()),
        paid("declined", 15, status="failed"),
        paid("captured-late", 19, ordered=22),
        paid("installment", 12, ordered=100),
    )
    report = compare(row("ch_a", 20, status="failed"), row("ch_b", 10, status="failed"))
    assert set(report.findings.values_list("provider_ref", "outcome")) == {
        ("ch_inside", "only_ours"),
        ("ch_installment", "only_ours"),
        ("ch_captured-late", "too_recent"),
    }
    assert counted(month()) == {"only_ours": 5}


def test_what_has_just_happened_on_either_side_is_set_apart():
    load(paid("1", 0.01), paid("2", 0.5))
    report = compare(row("ch_3", 0.01), since=ago(30), until=ago(-1))
    assert (counted(report), set(differences())) == ({"too_recent": 2, "only_ours": 1}, {"ch_2"})


def test_an_export_with_no_rows_and_no_period_is_refused():
    with pytest.raises(Problem, match="no payments"):
        compare()


def test_a_row_that_is_another_workspaces_payment_is_no_difference():
    load(paid("1"))
    assert counted(month(row("ch_1"), row("ch_2"))) == {"matched": 1, "only_theirs": 1}
    load(paid("2", workspace="bolt"))
    assert follow_up() == {}
    report = month(row("ch_1"), row("ch_2", amount="7"))
    assert (counted(report), differences()) == ({"matched": 1, "elsewhere": 1}, {})
    assert report.totals["elsewhere"]["amounts"] == {"USD": 700}  # The row's, not the payment's.


def test_a_second_run_opens_nothing_and_a_newer_export_that_agrees_closes_all():
    load(paid("1"), paid("2"))
    wrong = [row("ch_1", refunded="10"), row("ch_3")]
    assert [month(*wrong).opened for _ in range(2)] == [3, 0]
    right = [row("ch_1"), row("ch_2"), row("ch_3", refunded="40")]
    assert (month(*right, as_of=ago(1)).closed, differences()) == (3, {})

    assert (month(*wrong).opened, follow_up()) == (0, {})  # The older export again.
    assert SweepException.objects.filter(kind="books_differ").count() == 3


def test_an_older_export_does_not_close_what_a_newer_one_found():
    load(paid())
    month(row(refunded="10"), as_of=ago(1))
    assert (counted(month(row())), set(differences())) == ({"differing": 1}, {"ch_1"})


def test_a_shorter_export_that_agrees_closes_a_difference_that_time_has_overtaken(api):
    load(paid())
    compare(row(dispute="open"), row("ch_2", 2, status="failed"))
    api.pay("o1", ref="p1", dispute="won", at=day(1))
    follow_up()
    assert set(differences()) == {"ch_1"}
    assert (counted(compare(row(dispute="won"))), differences()) == ({"matched": 1}, {})


def test_yen_written_with_decimals_are_whole_yen():
    report = month(row(currency="jpy", amount="900.00", refunded="0.00"))
    assert report.totals["only_theirs"] == {"count": 1, "amounts": {"JPY": 900}}


def test_a_difference_closes_when_our_side_is_put_right(api, sign_in):
    load(paid("1"), paid("2"), paid("3", provider_ref=""))
    month(row("ch_1", refunded="10"), row("ch_3"), row("ch_4"), row("ch_5"))
    assert (set(differences()), follow_up()) == ({"ch_1", "ch_2", "p3", "ch_3", "ch_4", "ch_5"}, {})

    api.post("/orders/o1/refunds", ref="r1", payment="p1", amount="4.00", status="succeeded")
    follow_up()
    assert differences()["ch_1"].stake == 600
    assert "$10.00 at the provider, and $4.00 here" in differences()["ch_1"].message

    api.post("/orders/o1/refunds", ref="r2", payment="p1", amount="6.00", status="succeeded")
    lost = Payment.objects.get(ref="p2")
    act(sign_in("operator"), lost, "Record the outcome", status="failed", amount="40.00")
    api.pay("o3", ref="p3", provider_ref="ch_3", refunded="0")
    load(paid("4"), paid("5", amount="39.00"))
    follow_up()
    assert {ref: each.stake for ref, each in differences().items()} == {"ch_5": 100}
    assert follow_up() == {}


def test_while_observing_the_next_export_closes_what_was_put_right(api):
    load(paid("1"), paid("2", 40))
    Workspace.objects.update(observing=True)
    month(row("ch_1"), row("ch_2", 40, refunded="10"))
    api.post("/orders/o2/refunds", ref="r1", payment="p2", amount="10.00", status="succeeded")
    assert (month(row("ch_1")).closed, differences()) == (1, {})


def test_a_resolution_stands_until_the_difference_changes(api, sign_in):
    load(paid())
    month(row(amount="45.00"))
    exception = differences()["ch_1"]
    told(sign_in("operator"), f"/exceptions/{exception.pk}/resolve/", {"note": "A tip"})
    SweepException.objects.filter(pk=exception.pk).delete()  # As housekeeping will.
    api.post("/orders/o1/refunds", ref="r1", payment="p1", amount="4.00", status="succeeded")
    follow_up()

    again = month(row(amount="45.00"))
    assert (again.opened, again.resolved, again.unexplained, differences()) == (0, 1, 0, {})
    assert month(row(amount="50.00"), as_of=ago(4)).opened == len(differences()) == 1


def test_the_batch_size_changes_no_outcome_and_a_batch_has_a_fixed_cost(monkeypatch):
    def statements(size):
        names = [f"{size}-{n}" for n in range(size)]
        load(*(paid(f"{kind}{name}", workspace=f"w{size}") for kind in "abc" for name in names))
        rows = [
            row(f"ch_{kind}{name}", amount=amount)
            for name in names
            for kind, amount in zip("abd", ("40", "41", "42"), strict=True)
        ]
        with CaptureQueriesContext(connection) as captured:
            report = month(*rows, workspace=f"w{size}")
        assert counted(report) == dict.fromkeys(
            ("matched", "differing", "only_theirs", "only_ours"), size
        )
        return len(captured)

    assert statements(2) == statements(12)
    monkeypatch.setattr(runs, "BATCH", 2)
    statements(3)


@pytest.mark.postgresql
def test_two_runs_at_once_open_each_exception_once():
    load(paid("0"))
    rows = [row(f"ch_{n}") for n in range(1, 30)]
    for join in [in_thread(lambda: month(*rows)) for _ in range(2)]:
        assert join().differences == 30
    assert SweepException.objects.filter(kind="books_differ").count() == 30


def test_the_report_and_each_difference_have_a_page(sign_in):
    load(paid("1"), paid("2"))
    report = month(row("ch_1", amount="45.00"), row("=ch_3"), name="november.csv")
    client = sign_in("viewer")

    page = client.get(report.get_absolute_url(), {"show": "differing"}).text
    assert ("$45.00 at the provider" in page, "=ch_3" in page) == (True, False)
    assert "november.csv" in client.get("/money/").text
    file = b"".join(client.get(f"/money/reports/{report.pk}.csv")).decode("utf-8-sig")
    assert {
        (each["outcome"], each["provider_ref"], each["order"], each["amount"])
        for each in csv.DictReader(io.StringIO(file))
    } == {
        ("differing", "ch_1", "o1", "5.00"),
        ("only_theirs", "'=ch_3", "", "40.00"),
        ("only_ours", "ch_2", "o2", "40.00"),
    }
    pages = {
        each.ref: client.get(each.get_absolute_url()).text for each in Difference.objects.all()
    }
    assert "Not in the export" in pages["ch_2"]
    assert "<td>$45.00</td><td>$40.00</td>" in pages["ch_1"]
    assert "Books differ" in client.get(Order.objects.get(ref="o1").get_absolute_url()).text


def test_a_lookup_from_the_difference_ends_it(sandbox, sign_in):
    there = sandbox.pay(refunded="10.00")
    load(paid(provider_ref=there["id"], recheck_at=day(-7)))
    month(row(payment_id=there["id"], refunded="10.00"))
    act(sign_in("operator"), Difference.objects.get(), "Look up the payment now")
    run("checkout"), follow_up()
    assert (Payment.objects.get().refunded, differences()) == (1000, {})
