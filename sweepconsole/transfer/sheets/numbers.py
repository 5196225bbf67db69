"""Parse a number with either decimal mark and any grouping, or report that it is ambiguous."""

import re
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from babel import UnknownLocaleError
from babel.numbers import NumberFormatError, get_currency_symbol, parse_decimal

MARKS = {"point": ("en", "en_IN"), "comma": ("de",)}  # The locales that write numbers with each.

_SPACER = re.compile("(?<=[0-9])[' \u00a0\u202f\u2019](?=[0-9])")
_DIGITS = re.compile("[0-9.,]{0,60}[0-9]")  # Babel would also take signs, exponents and NaN.


def readings(text: str, currency: str = "") -> dict[str, Decimal]:
    """The text's value under each decimal mark with which it is well formed."""
    return _readings(_without_symbol(text, currency)) if len(text) <= 100 else {}


@lru_cache(maxsize=4096)
def _readings(text: str) -> dict[str, Decimal]:
    found = {}
    for mark, locales in MARKS.items():
        separator = "," if mark == "point" else "."
        grouped = text if separator in text else _SPACER.sub(separator, text)
        for locale in locales if _DIGITS.fullmatch(grouped) else ():
            with suppress(NumberFormatError, ArithmeticError):
                found[mark] = parse_decimal(grouped, locale, strict=True)
                break
    return found


def read(text: str, marks: Collection[str], currency: str = "") -> Decimal:
    """`marks` are the decimal marks that the file may use."""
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
    if re.fullmatch(r"[0-9][0-9.,]*[Ee][+-]?[0-9]+", text[:100]):
        raise ValueError(f"{text[:40]!r} may have been rounded. Save it without an exponent")
    in_currency = f" in {currency[:10]}" if currency else ""
    signed = ". It can have no sign" if text.startswith(tuple("+-(")) else ""
    raise ValueError(f"{text[:40]!r} is not a number{in_currency}{signed}")


def _without_symbol(text: str, currency: str) -> str:
    """Strip the symbol of the record's currency only. Another symbol means a different amount."""
    for each in _symbols(currency) if len(currency) == 3 else ():
        if text.casefold().startswith(each):
            return text[len(each) :].strip()
        if text.casefold().endswith(each):
            return text[: -len(each)].strip()
    return text


@lru_cache(maxsize=200)
def _symbols(currency: str) -> list[str]:
    """The currency's code, and its symbols in English and in its own country. Longest first."""
    found = {currency}
    for locale in ("en", "en_001", f"und_{currency[:2]}"):
        with suppress(UnknownLocaleError, ValueError):
            found.add(get_currency_symbol(currency, locale))
    return sorted((each.casefold() for each in found), key=len, reverse=True)
