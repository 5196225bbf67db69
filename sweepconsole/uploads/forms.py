from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile

from sweepconsole.transfer import IMPORTABLE, mappings
from sweepconsole.transfer.mappings import PROVIDER_PAYMENT, Mapping
from sweepconsole.transfer.period import PeriodForm
from sweepconsole.uploads.limits import LARGEST, TOO_LARGE
from sweeps.problems import Problem

OWN, JSON_LINES = "own", "json-lines"
_FROM_THE_FILE = ("", "As the file shows")


class UploadForm(forms.Form):
    file = forms.FileField(
        widget=forms.FileInput({"data-largest": LARGEST, "data-too-large": TOO_LARGE}),
        help_text=f"Up to {LARGEST // 10**6} MB.",
    )
    mapping = forms.ChoiceField(label="What it is")
    mapping_file = forms.FileField(
        required=False,
        widget=forms.FileInput({"accept": ".toml"}),
        help_text="Only with a mapping of your own: a TOML file that names the columns.",
    )
    dates = forms.ChoiceField(
        required=False,
        label="03/04/2026 is",
        choices=[_FROM_THE_FILE, ("day-first", "3 April"), ("month-first", "4 March")],
    )
    decimal = forms.ChoiceField(
        required=False,
        label="Decimal mark",
        choices=[_FROM_THE_FILE, ("point", "A point: 1,234.50"), ("comma", "A comma: 1.234,50")],
    )

    OPTIONS: tuple[str, ...]  # The fields that the runner needs besides the mapping.

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.offered = self.offer()
        named = [(name, label) for name, (label, _) in self.offered.items()]
        first = [("", "Choose")] if len(named) > 1 else []
        choices = [*first, *named, (OWN, "A table with a mapping of my own")]
        self.fields["mapping"].choices = choices  # type: ignore[attr-defined]

    def offer(self) -> dict[str, tuple[str, Mapping | None]]:
        """Each choice's label and mapping."""
        raise NotImplementedError

    def clean_file(self) -> Any:
        if (file := self.cleaned_data["file"]).size > LARGEST:
            raise forms.ValidationError(TOO_LARGE)
        return file

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors:
            return
        try:
            mapping = self._chosen(given["mapping"], given["mapping_file"])
        except Problem as problem:
            raise forms.ValidationError({"mapping_file": str(problem)}) from None
        formats = {name: given[name] for name in ("dates", "decimal") if given[name]}
        given["mapping"] = mapping.with_formats(formats).model_dump_json() if mapping else ""

    def _chosen(self, name: str, own: "UploadedFile[bytes] | None") -> Mapping | None:
        if name != OWN and own:
            raise Problem("To use this file, choose a mapping of your own above.")
        if name != OWN:
            return self.offered[name][1]
        if not own:
            raise Problem("Choose your mapping file.")
        return mappings.parse(own.read(mappings.LARGEST + 1), str(own.name))


class ImportForm(UploadForm):
    update = forms.BooleanField(
        required=False,
        label="Update existing records",
        help_text="Apply stock counts, amended orders, and later deadlines and statuses.",
    )

    OPTIONS = ("update",)

    def offer(self) -> dict[str, tuple[str, Mapping | None]]:
        built_in = mappings.built_in().items()
        return {
            **{name: (each.about, each) for name, each in built_in if each.type in IMPORTABLE},
            JSON_LINES: ("JSON Lines, in our format", None),
            **{
                name: (f"A table in our columns: {name}", Mapping(type=name, by_name=True))
                for name in IMPORTABLE
            },
        }


class CompareForm(PeriodForm, UploadForm):
    OPTIONS = tuple(PeriodForm.base_fields)
    field_order = ["file", "mapping", "mapping_file", *OPTIONS]

    def offer(self) -> dict[str, tuple[str, Mapping | None]]:
        built_in = mappings.built_in().items()
        return {
            name: (each.about, each) for name, each in built_in if each.type == PROVIDER_PAYMENT
        }
