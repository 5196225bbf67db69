"""What an imported value must be stored as, restated from docs/records.md.

These readers share no code with the importer. Each raises for a value that has no meaning.
"""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from babel.numbers import get_currency_precision

ZONE = ZoneInfo("Europe/Berlin")


def text(value):
    assert type(value) in (str, int)
    return str(value)


def name(value):
    return text(value).strip()


def word(value):
    return value.strip().lower()


def currency(value):
    return value.strip().upper()


def amount(value):
    return Decimal(str(value))


def count(value):
    assert amount(value) % 1 == 0
    return int(amount(value))


def as_written(value):
    """Numbers compare as decimals, since PostgreSQL returns 1e23 as a whole number."""
    return json.loads(json.dumps(value), parse_float=Decimal)


def moment(value, *, within_a_bare_date=timedelta(0)):
    for form in ("%Y-%m-%d", "%Y%m%d", "%G-W%V-%u", "%GW%V%u"):
        with suppress(ValueError):
            return datetime.strptime(value.strip(), form).replace(tzinfo=ZONE) + within_a_bare_date
    with suppress(ValueError):
        return datetime.strptime(value.strip(), "%Y-%m-%d %H:%M").replace(tzinfo=ZONE)
    return datetime.strptime(value.strip(), "%Y-%m-%dT%H:%M:%S%z")


def deadline(value):
    return moment(value, within_a_bare_date=timedelta(days=1))


def stored(row, field):
    """A row's value for a record's field, in the form that the field's reader returns."""
    match field:
        case "type":
            return row._meta.model_name
        case "workspace":
            return row.workspace.slug
        case "sku":
            return getattr(row, "stock", row).sku
        case "items" | "lines" | "payments":
            return getattr(row, field).count()
        case "metadata":
            return as_written(row.metadata)
        case "total" | "amount":
            decimals = get_currency_precision(getattr(row, "order", row).currency)
            return Decimal(getattr(row, field)).scaleb(-decimals)
    return getattr(row, field)


READERS = {
    **dict.fromkeys(["workspace", "slug", "time_zone", "ref", "sku", "code"], name),
    **dict.fromkeys(["type", "status", "terms"], word),
    **dict.fromkeys(["on_hand", "quantity"], count),
    **dict.fromkeys(["total", "amount"], amount),
    **dict.fromkeys(["created_at", "at"], moment),
    **dict.fromkeys(["expires_at", "pay_by", "valid_until"], deadline),
    **dict.fromkeys(["items", "lines", "payments"], len),
    "holder": text,
    "currency": currency,
    "metadata": as_written,
}
LEFT_OUT = {
    **dict.fromkeys(["pay_by", "valid_until"]),
    **dict.fromkeys(["items", "lines", "payments"], 0),
    "time_zone": "UTC",
    "metadata": {},
}


def meant(field, value):
    return LEFT_OUT[field] if value is None else READERS[field](value)
