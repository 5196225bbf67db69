"""Convert and display money, which is stored as an integer of minor units, such as cents."""

from collections.abc import Mapping
from decimal import Decimal

from babel.numbers import format_currency

# From ISO 4217. Babel's figures follow local custom and change between its releases, which
# would change what a stored integer means.
_UNUSUAL_DECIMALS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
_DECIMALS = {code: n for n, codes in _UNUSUAL_DECIMALS.items() for code in codes.split()}


def decimals(currency: str) -> int:
    return _DECIMALS.get(currency, 2)


def to_minor(amount: Decimal, currency: str) -> int:
    """Never rounds: an amount finer than the currency allows is a ValueError."""
    numerator, denominator = amount.as_integer_ratio()
    minor, remainder = divmod(numerator * 10 ** decimals(currency), denominator)
    if remainder:
        raise ValueError(f"{amount} has more than the {decimals(currency)} decimals of {currency}")
    return int(minor)


def as_minor(amount: int | float | Decimal, currency: str) -> int:
    """An integer is in minor units already. Any other number is in major units, and is rounded."""
    if isinstance(amount, int):
        return amount
    scaled = Decimal(amount).scaleb(decimals(currency))
    return round(scaled) if scaled.is_finite() else 0


def to_major(minor: int, currency: str) -> Decimal:
    return Decimal(minor).scaleb(-decimals(currency))


def display(amount: int | Decimal, currency: str) -> str:
    """For people. An integer is in minor units, a decimal in major units."""
    major = to_major(amount, currency) if isinstance(amount, int) else amount
    pattern = f"¤#,##0.{'0' * decimals(currency)}".rstrip(".")
    return format_currency(major, currency, pattern, locale="en", currency_digits=False)


def display_each(sums: Mapping[str, int]) -> list[str]:
    """One amount per currency, since different currencies are never added up."""
    return [display(amount, currency) for currency, amount in sorted(sums.items())]
