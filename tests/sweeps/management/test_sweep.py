import pytest
from django.apps import apps
from django.core.management import call_command
from django.core.management.base import SystemCheckError

from commerce.models import Cart, Grant, Stock
from sweeps.engine import locks
from sweeps.models import Run, Schedule
from tests.support.product import as_application, load, manage, tune
from tests.support.records.commerce import cart, grant, minutes, order, stock
from tests.support.records.tickets import OPEN, close, open_exceptions, tickets


def passes(ended):
    return {each["name"]: each for run in ended.records[0]["runs"] for each in run["passes"]}


def everything():
    return {model: list(model.objects.values()) for model in apps.get_models()}


def test_json_is_all_that_is_printed():
    load(stock(), cart("a"), cart("b"), cart("c"))
    ended = manage("sweep", "checkout.abandon_expired_carts", "--json")
    figures = {"due": 3, "done": 3, "skipped": 0, "waiting": 0, "failed": 0}
    result = {"name": "abandon_expired_carts", "status": "ok", **figures}
    assert ended.records == [{"runs": [{"sweep": "checkout", "status": "ok", "passes": [result]}]}]
    assert ended.code == 0


def test_a_pass_that_prints_does_not_spoil_standard_output(lab, capsys):
    tickets(1)
    lab.bulk(OPEN)(lambda rows, context: print("debugging") or close(rows))
    manage("sweep", "lab", "--json")
    assert capsys.readouterr()[:2] == ("", "debugging\n")


def test_with_no_name_every_sweep_runs_once():
    load(grant())
    out = manage("sweep").out
    ran = list(Run.objects.order_by("pk").values_list("sweep", flat=True))
    assert ran == [
        "checkout",
        "reconciler",
        "fulfillment",
        "reservations",
        "attention",
        "queries",
        "deliveries",
        "housekeeping",
    ]
    assert "expire_grants ok 1 1 0 0 0" in " ".join(out.split())


def test_named_passes_run_in_their_sweeps_order():
    ended = manage("sweep", "checkout.expire_grants", "checkout.abandon_expired_carts", "--json")
    assert list(passes(ended)) == ["abandon_expired_carts", "expire_grants"]


def test_one_workspace_can_be_swept():
    load(grant(), grant(workspace="bolt"))
    assert passes(manage("sweep", "--workspace", "bolt", "--json"))["expire_grants"]["due"] == 1
    assert Grant.objects.get(status="expired").workspace.slug == "bolt"


def test_list_runs_nothing():
    Schedule.objects.create(sweep="checkout", minutes=5)
    assert "checkout, every 5 minutes: never run" in manage("sweep", "--list").out
    [listed] = manage("sweep", "checkout.expire_grants", "--list", "--json").records[0]["sweeps"]
    assert listed["passes"] == [{"name": "expire_grants", "kind": "bulk", "state": "never run"}]
    assert not Run.objects.exists()


def test_drain_goes_past_the_limit_and_prints_totals():
    load(*(grant(f"g{n}") for n in range(7)))
    tune("checkout.expire_grants", limit=2)
    assert "5 left for the next run" in manage("sweep").out
    assert passes(manage("sweep", "--drain", "--json"))["expire_grants"]["done"] == 5


def test_a_dry_run_writes_nothing_and_can_look_ahead():
    load(stock(), cart("now"), cart("later", 90))
    before = everything()
    assert "Oldest first: 'now'\n" in manage("sweep", "--dry-run").out
    ahead = passes(manage("sweep", "--dry-run", "--at", minutes(120), "--json"))
    assert (ahead["abandon_expired_carts"]["due"], ahead["abandon_expired_carts"]["done"]) == (2, 0)
    assert everything() == before


def test_a_failed_record_exits_1_and_while_it_backs_off_is_counted_as_waiting():
    load(stock(), cart())
    Stock.objects.update(reserved=0)
    first, second = manage("sweep", "--json"), manage("sweep", "--json")
    assert (first.code, passes(first)["abandon_expired_carts"]["failed"]) == (1, 1)
    assert (second.code, passes(second)["abandon_expired_carts"]["waiting"]) == (0, 1)


def test_a_brake_exits_1_and_a_dry_run_foretells_it():
    load(*(order(f"o{n}", lines=[]) for n in range(201)))
    dry = manage("sweep", "--dry-run", "--json")
    assert (dry.code, passes(dry)["void_elapsed_orders"]["status"]) == (0, "braked")
    real = manage("sweep", "--drain")
    assert (real.code, real.error) == (1, "The brake stopped a pass in checkout.")


def test_a_held_lock_exits_3_and_the_other_sweeps_still_run():
    with locks.hold("checkout"):
        ended = manage("sweep", "--json")
    assert (ended.code, [run["status"] for run in ended.records[0]["runs"]]) == (
        3,
        ["locked", *["ok"] * 7],
    )


def test_a_paused_sweep_changes_nothing():
    load(grant())
    Schedule.objects.create(sweep="checkout", enabled=False)
    ended = manage("sweep", "checkout", "--json")
    assert (ended.code, {each["status"] for each in passes(ended).values()}) == (0, {"paused"})
    assert Grant.objects.get().status == "active"


def test_it_serves_retries_where_there_is_no_runner(sign_in):
    load(stock(), cart())
    Stock.objects.update(reserved=0)
    manage("sweep")
    Stock.objects.update(reserved=1)
    sign_in().post(f"/exceptions/{open_exceptions()[0].pk}/retry/")
    manage("sweep")
    assert Cart.objects.get().status == "abandoned"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["checkout", "chekout"], "Unknown sweep 'chekout'. Did you mean 'checkout'?"),
        (["zzz"], "Choose from: attention, checkout, deliveries, fulfillment, housekeeping, "),
        (["checkout.expire_grant"], "Did you mean 'checkout.expire_grants'?"),
        (["expire_grants"], "Did you mean 'checkout.expire_grants'?"),
        (["--workspace", "acm"], "Unknown workspace 'acm'. Did you mean 'acme'?"),
        (["--workspace", ""], "Unknown workspace ''"),
        (["--at", "2030-01-01"], "--at needs --dry-run"),
        (["--dry-run", "--at", "soon"], "'soon' is not a time"),
    ],
)
def test_bad_usage_exits_2_and_runs_nothing(arguments, message):
    load(grant())
    ended = manage("sweep", *arguments)
    assert (ended.code, ended.out, Run.objects.count()) == (2, "", 0)
    assert message in ended.error


def test_a_bad_declaration_stops_the_command_and_a_broken_page_does_not(lab, settings):
    settings.ROOT_URLCONF = "no_such_module"
    load(grant())
    with as_application():
        call_command("sweep", "checkout", skip_checks=False)
    assert Grant.objects.get().status == "expired"

    lab.each(OPEN)(lambda: None)
    with pytest.raises(SystemCheckError, match=r"sweeps\.E002"):
        call_command("sweep", "checkout", skip_checks=False)
