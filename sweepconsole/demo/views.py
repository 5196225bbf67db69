"""The page on which the demo's user starts incidents. Its URLs exist only in the demo."""

from django import forms
from django.http import Http404, HttpResponse

from sweepconsole import environment
from sweepconsole.demo import foreign_shop, incidents, money_incidents, month
from sweepconsole.demo.staging import sandbox_url
from sweeps import Context
from sweeps.views.kit.console import Console
from sweeps.views.kit.pages import click, page


class SizeForm(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=100_000)


@page
def index(console: Console) -> HttpResponse:
    _require_superuser(console)
    runner_is_off = incidents.runner_switch().exists()
    export_url = f"{sandbox_url()}/payments.csv?workspace={month.SHOP.slug}"
    return console.render(
        "sweepconsole/demo.html",
        runner_is_off=runner_is_off,
        export_url=export_url,
        rules_path=environment.home() / "rules.toml",
    )


@click
def stage(console: Console, name: str) -> str:
    _require_superuser(console)
    context = console.context()
    match name:
        case "outage":
            incidents.gateway_goes_down(console.submitted(SizeForm)["count"], context)
            return "The gateway is down. The next run finds out, within seconds."
        case "recovery":
            incidents.gateway_comes_back()
            return "The gateway is back. Retry ten as a trial, or wait for the next run's probe."
        case "poison":
            return f"Cart {incidents.poison_a_cart(context)} is about to fail."
        case "stop":
            incidents.runner_switch().touch()
            return "The runner is stopping."
        case "start":
            incidents.runner_switch().unlink(missing_ok=True)
            return "The runner is starting."
        case "question":
            order = incidents.leave_an_order_pending(context)
            return f"Why is {order} still pending? Search for it."
        case "mistake":
            count = console.submitted(SizeForm)["count"]
            incidents.import_wrong_deadlines(count, context)
            return "The orders are imported, with last year's deadline. The next run finds them."
        case "correction":
            incidents.correct_the_deadlines(context)
            return "The deadlines are corrected. The brake lifts in the next run."
    return _stage_shops(name, context) or _stage_money(name, context)


def _stage_shops(name: str, context: Context) -> str:
    match name:
        case "warehouse-outage":
            shop = incidents.warehouse_goes_down(context)
            return f"The warehouse of {shop.name} is down. The other shops keep delivering."
        case "warehouse-recovery":
            incidents.warehouse_comes_back()
            return "The warehouse is back. The next run sends the orders that waited."
        case "source-outage":
            foreign_shop.go_down(environment.home())
            return "The tea shop's database is down. Press Test, or Run now."
        case "source-recovery":
            foreign_shop.come_back(environment.home())
            return "The tea shop's database is back. Press Run now, or wait for the next run."
    return ""


def _stage_money(name: str, context: Context) -> str:
    match name:
        case "chargeback":
            ref = money_incidents.charge_back(context)
            return f"The buyer disputes order {ref}. The runner finds out within seconds."
        case "won" | "lost":
            money_incidents.decide_disputes(name)
            return f"The dispute is {name} at the gateway. Open it, and look up the payment now."
        case "bounce":
            ref = money_incidents.bounce_a_refund(context)
            return f"The refund of order {ref} has bounced. The runner finds out within seconds."
        case "amendment":
            ref = money_incidents.amend(context)
            return f"Order {ref} is amended. The runner sends what is left of it within seconds."
        case "differences":
            planted = month.plant_differences(context.now)
            told = ", ".join(f"{ref} was {how}" for how, ref in planted.items())
            return (
                f"Of the payments of {month.SHOP.name}, {told}. Download the export to find them."
            )
    raise Http404


def _require_superuser(console: Console) -> None:
    if not console.access.is_superuser:
        raise Http404
