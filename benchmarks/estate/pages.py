"""Every address that a browser can GET, found from the URLconf, with its usual filters."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet
from django.urls import URLResolver, get_resolver, reverse

from attention.models import Item
from benchmarks.estate.incidents import BRAKED
from benchmarks.estate.loading import LARGE
from commerce.models import Cart, Grant, Order, Stock
from queries.models import Generation
from sweeps.models import BulkAction, Event, Run, SweepException, Webhook

# A button needs no line here: it is passed over once it has refused a GET.
ELSEWHERE = ("admin", "api")  # These namespaces are not the console.


def routes(
    resolver: URLResolver | None = None, prefix: str = ""
) -> Iterator[tuple[str, list[str]]]:
    """The name of each route, and of its parameters."""
    resolver = resolver or get_resolver()
    for name in filter(lambda key: isinstance(key, str), resolver.reverse_dict):
        entry: Any = resolver.reverse_dict[name]
        [(_, parameters)], *_ = entry
        yield f"{prefix}{name}", parameters
    for namespace, (_, inner) in resolver.namespace_dict.items():
        if namespace not in ELSEWHERE:
            yield from routes(inner, f"{namespace}:")


def addresses() -> dict[str, str]:
    """By a name that is the same at any size. All are about the large workspace."""
    samples, variants = _samples(), _variants()
    anything = {"pk": LARGE, "slug": f"shop-{LARGE}", "name": "checkout", "public_id": UUID(int=0)}
    found = {}
    for route, parameters in sorted(routes()):
        known = anything | samples.get(route, {})
        given = {name: known.get(name, "unknown") for name in parameters}
        found[route] = reverse(route, kwargs=given)
        for label, query in variants.get(route, {}).items():
            found[f"{route}, {label}"] = reverse(route, kwargs=given, query=query)
    del found["sweeps:export"]  # With no filter it is a dump, which takes as long as it is large.
    brake = SweepException.objects.get(pass_name=BRAKED)
    found["sweeps:exception, a brake"] = brake.get_absolute_url()
    found["sweeps:cause, a brake"] = brake.cause.get_absolute_url()
    return found


def _middle(model: type[Model], **where: Any) -> Any:
    rows: QuerySet[Any] = model._default_manager.filter(workspace=LARGE, **where).order_by("pk")
    return rows[rows.count() // 2]


def _samples() -> dict[str, dict[str, Any]]:
    parked = _middle(SweepException, record_type="commerce.cart", message__contains="trigger")
    return {
        "attention:item": {"pk": _middle(Item, status="open").pk},
        "commerce:cart": {"pk": parked.record_id},
        "commerce:grant": {"pk": _middle(Grant).pk},
        "commerce:money_export": {"name": "refunded"},
        "commerce:money_rows": {"name": "taken"},
        "commerce:order": {"pk": _middle(Order, status="fulfilled").pk},
        "commerce:stock_item": {"pk": _middle(Stock).pk},
        "queries:generation": {"pk": _middle(Generation).pk},
        "sweeps:bulk": {"pk": BulkAction.objects.get().pk},
        "sweeps:cause": {"fingerprint": parked.cause.fingerprint},
        "sweeps:exception": {"pk": parked.pk},
        "sweeps:record": {"label": "commerce.order"},
        "sweeps:run": {"pk": _middle(Event, run__isnull=False).run_id},
        "sweeps:webhook": {"pk": _middle(Webhook).pk},
    }


def _variants() -> dict[str, dict[str, dict[str, Any]]]:
    def deep(model: type[Model], **where: Any) -> dict[str, Any]:
        return {"before": _middle(model, **where).pk}

    order, event = _middle(Order, status="fulfilled"), _middle(Event, run__isnull=False)
    parked = _middle(SweepException, record_type="commerce.cart")
    cart, runs = Cart.objects.get(pk=parked.record_id), Run.objects.filter(sweep="checkout")
    return {
        "attention:inbox": {
            "all": {"show": "all"},
            "deep": {"show": "all", "after": _middle(Item, status="open").pk},
            "closed": {"show": "closed"},
        },
        "commerce:carts": {"abandoned": {"show": "abandoned"}},
        "commerce:grants": {"expired": {"show": "expired"}},
        "commerce:money": {"one workspace": {"workspace": f"shop-{LARGE}"}},
        "commerce:money_rows": {"one workspace": {"workspace": f"shop-{LARGE}"}},
        "commerce:orders": {
            "deep": deep(Order),
            "void": {"show": "void"},
            "an empty tab": {"show": "needs_attention"},
            "by text": {"q": order.customer},
        },
        "commerce:stock": {"sold out": {"show": "sold_out"}},
        "queries:generations": {"failed": {"show": "failed"}},
        "sweeps:audit": {
            "deep": deep(Event),
            "by people": {"people": "on"},
            "one day": dict.fromkeys(("since", "until"), event.at.date()),
            "by text": {"q": order.ref},
        },
        "sweeps:exceptions": {
            "deep": deep(SweepException, closed_at=None),
            "closed": {"show": "closed"},
            "one cause": {"group": parked.cause.fingerprint},
            "mine": {"mine": "on"},
            "by text": {"q": parked.record_ref},
        },
        "sweeps:export": {"one run": {"run": event.run_id}},
        "sweeps:overview": {"one workspace": {"workspace": f"shop-{LARGE}"}},
        "sweeps:record": {"by key": {"key": order.pk}},
        "sweeps:search": {
            "a reference": {"q": order.ref, "go": 1},
            "by text": {"q": order.customer},
        },
        "sweeps:stranded": {
            "deep": {"name": parked.pass_name, "after": f"{cart.expires_at.isoformat()}|{cart.pk}"}
        },
        "sweeps:sweep": {"deep": {"before": runs.order_by("pk")[runs.count() // 2].pk}},
        "sweeps:webhooks": {"failed": {"show": "failed"}},
    }
