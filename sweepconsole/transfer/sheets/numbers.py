"""Read a number with either decimal mark and any grouping, or say that it could be two."""

import re
from collections.abc import Collection
from decimal import Decimal

from babel.numbers import get_currency_symbol

MARKS = {"point": ".", "comma": ","}

_SPACERS = "' \u00a0\u202f\u2019"


def readings(text: str, currency: str = "") -> dict[str, Decimal]:
    """Its value under each decimal mark with which it is well formed."""
    text, found = _without_symbol(text, currency), {}
    for name, mark in MARKS.items():
        other = "," if mark == "." else "."
        grouped = rf"[1-9][0-9]{{0,2}}(?P<by>[{other}{_SPACERS}])(?:[0-9]{{2,3}}(?P=by))*[0-9]{{3}}"
        if match := re.fullmatch(rf"({grouped}|[0-9]{{0,30}})(?:[{mark}]([0-9]{{1,30}}))?", text):
            whole, _, fraction = match.groups()
            digits = re.sub("[^0-9]", "", whole) or "0"
            found[name] = Decimal(f"{digits}.{fraction}" if fraction else digits)
    return found if text else {}


def read(text: str, marks: Collection[str], currency: str = "") -> Decimal:
    """`marks` are those that the file may be using."""
    found = readings(text, currency)
    values = {value for name, value in found.items() if name in marks}
    if len(values) == 1:
        return values.pop()
    if values:
        raise ValueError(
            f"{text!r} is ambiguous: {found['point']} with --decimal point, "
            f"or {found['comma']} with --decimal comma"
        )
    if found:
        raise ValueError(f"{text[:40]!r} does not go with --decimal {next(iter(marks))}")
    in_currency = f" in {currency[:10]}" if currency else ""
    raise ValueError(f"{text[:40]!r} is not a number{in_currency}, or it has a sign")


def _without_symbol(text: str, currency: str) -> str:
    """Only the record's own currency's, since any other would be a different amount."""
    if currency:
        symbol = get_currency_symbol(currency, "en")
        for each in (currency, symbol, symbol.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")):
            text = text.removeprefix(each).removesuffix(each)
    return text.strip()
