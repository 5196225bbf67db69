from datetime import timedelta
from typing import Any

from django import forms

from sweeps.text.times import format_period, parse_period


class PeriodField(forms.DurationField):
    """A period with its unit, such as "90 minutes"."""

    def prepare_value(self, value: Any) -> Any:
        return format_period(value) if isinstance(value, timedelta) else value

    def to_python(self, value: Any) -> timedelta | None:
        if value in self.empty_values or isinstance(value, timedelta):
            return value if isinstance(value, timedelta) else None
        try:
            return parse_period(value)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
