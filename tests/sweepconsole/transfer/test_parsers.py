"""Whatever is written as a time or an amount is read exactly, or refused in our own words."""

import re
from datetime import UTC, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from sweepconsole.transfer.sheets import dates, numbers
from sweeps.formats.fields import Amount
from sweeps.text import money, times
from tests.support.properties import seeded

pytestmark = pytest.mark.sqlite  # They touch no database.

ZONES = st.sampled_from(
    [ZoneInfo(each) for each in ("UTC", "Europe/Dublin", "Pacific/Apia", "Australia/Lord_Howe")]
)
MOMENTS = st.datetimes(timezones=ZONES)
MINOR = st.integers(0, 10**12 - 1)
CURRENCIES = st.sampled_from(["JPY", "USD", "KWD", "CLF"])
AMOUNT = TypeAdapter(Amount)


@st.composite
def mistyped(draw, texts):
    text = draw(texts)
    start = draw(st.integers(0, len(text)))
    slip = draw(st.text("0123456789.,:/+- TZWe\0\u0663\u00b2", max_size=3) | st.text(max_size=2))
    return text[:start] + slip + text[start + draw(st.integers(0, 3)) :]


def outcome(parse, *arguments, refusals, **options):
    """None for a refusal, which must match `refusals`."""
    try:
        return parse(*arguments, **options)
    except ValueError as error:
        message = str(error)
    assert re.search(refusals, message)
    return None


@seeded(40)
@given(MOMENTS, ZONES)
def test_a_time_is_read_back_as_the_same_moment_in_any_zone(moment, zone):
    fixed = moment.replace(tzinfo=UTC) if moment.year in (1, 9999) else moment.astimezone(UTC)
    expected = min(max(fixed, times.EARLIEST), times.LATEST)
    assert times.parse_time(fixed.isoformat(), zone) == expected
    for order, form in (("day-first", "%d/%m/{}"), ("month-first", "%m/%d/{}")):
        cell = fixed.strftime(form.format(f"{fixed.year:04}") + " %I:%M:%S.%f %p UTC")
        assert times.parse_time(dates.read(cell, [order], explicit=True), zone) == expected


@seeded(80)
@given(mistyped(MOMENTS.map(str) | st.dates().map(str)), ZONES, st.booleans())
def test_a_mistyped_time_is_a_time_that_can_be_stored_or_a_clear_error(text, zone, is_deadline):
    cell = outcome(dates.read, text, dates.ORDERS, explicit=False, refusals="not a time|--dates")
    for each in filter(None, (text, cell)):
        refusals = "is not a time|falls in a clock change"
        moment = outcome(times.parse_time, each, zone, is_deadline=is_deadline, refusals=refusals)
        assert moment is None or times.EARLIEST <= moment <= times.LATEST


@seeded(40)
@given(st.integers(0, 10**8 - 1), st.data())
def test_a_period_is_read_back_and_a_mistyped_one_is_a_period_or_a_clear_error(seconds, data):
    text = times.format_period(period := timedelta(seconds=seconds))
    assert times.parse_period(text) == period
    outcome(times.parse_period, data.draw(mistyped(st.just(text))), refusals="such as 4 hours")


@seeded(40)
@given(MINOR, CURRENCIES)
def test_an_amount_is_read_back_to_the_minor_unit_as_exported_or_as_shown(minor, currency):
    major = money.to_major(minor, currency)
    exported = AMOUNT.dump_python(major, mode="json")
    assert money.to_minor(AMOUNT.validate_python(exported), currency) == minor
    shown = money.display(minor, currency)
    assert numbers.read(shown, ["point"], currency) == major
    assert numbers.read(shown.translate(str.maketrans(".,", ",.")), ["comma"], currency) == major


def test_a_number_with_an_exponent_is_refused_since_a_spreadsheet_has_rounded_it():
    with pytest.raises(ValueError, match="Save it without an exponent"):
        numbers.read("1.26E+03", numbers.MARKS)


@seeded(80)
@given(mistyped(MINOR.map(lambda minor: f"{minor / 100:.2f}")), CURRENCIES)
def test_a_mistyped_amount_is_never_rounded(text, currency):
    outcome(numbers.read, text, numbers.MARKS, currency, refusals="not a number|--decimal|exponent")
    amount = outcome(AMOUNT.validate_python, text, refusals="not an amount|must be less than")
    if amount is not None:
        minor = outcome(money.to_minor, amount, currency, refusals="has more than the . decimals")
        assert minor is None or money.to_major(minor, currency) == Decimal(text)
