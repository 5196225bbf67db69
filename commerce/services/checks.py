"""A system check that builds each adapter, so that a broken one fails at startup."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import checks

from commerce import services
from commerce.services.interfaces import Accounting, Fulfillment, Supplier
from sweeps.toolkit.errors import describe
from sweeps.toolkit.passes import CHECKS_TAG

INTERFACES = {"accounting": Accounting, "fulfillment": Fulfillment, "supplier": Supplier}


@checks.register(CHECKS_TAG)
def check_services(**_: Any) -> list[checks.CheckMessage]:
    return [
        checks.Error(f"{config['class']} {message}", obj=name, id="commerce.E001")
        for name, config in settings.COMMERCE_SERVICES.items()
        for message in _errors(name)
    ]


def _errors(name: str) -> Iterator[str]:
    try:
        adapter = services.adapter(name, None)
    except Exception as error:  # noqa: BLE001  A user's class can raise anything.
        yield f"cannot be used: {describe(error)}"
        return
    methods = [each for each in vars(INTERFACES[name]) if not each.startswith("_")]
    if missing := [each for each in methods if not callable(getattr(adapter, each, None))]:
        yield f"lacks {', '.join(missing)}."
