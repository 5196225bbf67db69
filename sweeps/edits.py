"""Forms for stored records that never undo what somebody else saved while the form was open.

Each field is posted with a digest of the value that it showed. A field that the person left alone
takes the value that is stored now. A field that both people changed is an error, and saving again
then replaces the other person's value.
"""

from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any

from django import forms
from django.db.models import Model, QuerySet
from django.utils.safestring import SafeString

from sweeps.text.escaping import one_line
from sweeps.text.times import format_period
from sweeps.text.wording import few


class EditableField(forms.BoundField):
    @cached_property
    def initial(self) -> Any:
        """Django's version drops microseconds, which would look like an edit."""
        return self.form.initial.get(self.name)

    @property
    def data(self) -> Any:
        if self.is_edited:
            return super().data
        stored, widget = self.field.prepare_value(self.initial), self.field.widget
        return widget.decompress(stored) if isinstance(widget, forms.MultiWidget) else stored

    @property
    def is_edited(self) -> bool:
        return self._posted_digest != self._shown_digest

    @property
    def is_outdated(self) -> bool:
        return self._shown_digest != _digest(self.initial)

    @property
    def is_in_conflict(self) -> bool:
        return self.is_edited and self.is_outdated and self._posted_digest != _digest(self.initial)

    def shown_input(self) -> SafeString:
        """The hidden input with the digest, for a template that renders the widget by hand."""
        return forms.HiddenInput().render(f"shown-{self.html_name}", _digest(self.initial))

    def __str__(self) -> SafeString:
        return self.as_widget() + self.shown_input()

    @property
    def _shown_digest(self) -> str:
        """The digest of the value shown. A script posts none, and so edits whatever is stored."""
        return str(self.form.data.get(f"shown-{self.html_name}", _digest(self.initial)))

    @cached_property
    def _posted_digest(self) -> str | None:
        if self.field.disabled:
            return self._shown_digest
        try:
            return _digest(self.field.clean(super().data))
        except forms.ValidationError:
            return None


class EditForm(forms.BaseForm):
    """Pass the record as it is stored now, as `instance` or `initial`."""

    bound_field_class = EditableField

    def full_clean(self) -> None:
        super().full_clean()
        for field in self if self.is_bound else ():
            if isinstance(field, EditableField) and field.is_in_conflict:
                self.add_error(
                    field.name,
                    f"Somebody changed this to {_in_words(field.initial)} while you had the form "
                    "open, so nothing was saved. To replace that with yours, save again.",
                )

    @property
    def edits(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}


def _digest(value: object) -> str:
    return sha256(ascii(_comparable(value)).encode()).hexdigest()[:16]


def _comparable(value: object) -> str:
    """Normalize a value, so that it is equal before and after a round trip through a browser."""
    if isinstance(value, list | QuerySet):
        return "\n".join(sorted(map(_comparable, value)))
    if isinstance(value, Model):
        return str(value.pk)
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="seconds")
    return "" if value is None else "".join(str(value).splitlines()).strip()


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, timedelta):
        value = format_period(value)
    if isinstance(value, list):
        value = few([str(each) for each in value])
    return "nothing" if value in (None, "") else f"“{one_line(str(value))}”"
