"""A mapping says how another system's table becomes our fields. docs/mappings.md describes it.

The built-in mappings are the TOML files in this folder.
"""

import io
import tomllib
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from sweeps.formats.fields import checked_by
from sweeps.formats.parsing import field_errors
from sweeps.formats.shapes import Shape
from sweeps.models.workspaces import validate_time_zone
from sweeps.problems import Problem
from sweeps.text.wording import unknown

FOLDER = Path(__file__).parent
LARGEST = 100_000  # Bytes.
# Every row pays for each rule, and may be given a copy of each text.
MOST_RULES, LONGEST_TEXT = 100, 500
PROVIDER_PAYMENT = "provider_payment"  # The type of a mapping for `reconcile`.


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_table(value: Any) -> Any:
    return value if isinstance(value, dict | Shape) else {"column": value}


def _known_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is unknown. Try cp1250") from None
    return name


Text = Annotated[str, Field(max_length=LONGEST_TEXT), BeforeValidator(_as_text)]
OneOrMore = Annotated[list[Text], BeforeValidator(_as_list)]


class Section(Shape):
    model_config = ConfigDict(frozen=True)


class Origin(Section):
    """Where a field comes from: the first of these columns whose cell is not empty."""

    column: Annotated[OneOrMore, Field(min_length=1)]
    minus: str = ""
    at_least: str = ""
    longest: Annotated[int, Field(ge=1)] | None = None


Origins = dict[str, Annotated[Origin, BeforeValidator(_as_table)]]


class Formats(Section):
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    time_zone: Annotated[str, checked_by(validate_time_zone)] | None = None
    text_mark: str = ""
    round_down: bool = False


class Rows(Section):
    add_up: bool = False
    locations_except: OneOrMore = []
    once: str = ""


class Rule(Section):
    when: dict[str, OneOrMore] = {}
    unless: dict[str, OneOrMore] = {}
    set: dict[str, Text] = {}
    take: Origins = {}
    omit: OneOrMore = []
    skip: bool = False
    remark: str = ""


class Mapping(Section):
    type: str
    about: str = ""
    by_name: bool = False  # Whether a field that `columns` lacks is read from its own header.
    optional: OneOrMore = []
    ignore: OneOrMore = []
    columns: Origins = {}
    constants: dict[str, Text] = {}
    values: dict[str, dict[str, Text]] = {}
    formats: Formats = Formats()
    rows: Rows = Rows()
    rules: Annotated[list[Rule], Field(max_length=MOST_RULES)] = []

    def with_formats(self, formats: dict[str, str]) -> "Mapping":
        return self.model_copy(update={"formats": self.formats.model_copy(update=formats)})

    def check(self, fields: Collection[str]) -> None:
        """Raise a `Problem` if the mapping names a field that its type does not have."""
        named = [*self.columns, *self.constants, *self.values, *filter(None, [self.rows.once])]
        named += [name for rule in self.rules for name in (*rule.set, *rule.take)]
        for name in named:
            if name not in fields:
                raise Problem(f"In the mapping: {unknown('field', name, fields)}")
        if not (self.columns or self.by_name):
            raise Problem("The mapping has no [columns].")

    def further_headers(self, fields: Collection[str]) -> Iterator[str]:
        """The headers that are read for a sum or a rule."""
        for origin in self.columns.values():
            yield from filter(None, (origin.minus, origin.at_least))
        for rule in self.rules:
            yield from (name for name in (*rule.when, *rule.unless) if name not in fields)
            for origin in rule.take.values():
                yield from filter(None, (*origin.column, origin.minus, origin.at_least))


@cache
def built_in() -> dict[str, Mapping]:
    return {
        path.stem: parse(path.read_bytes(), path.stem) for path in sorted(FOLDER.glob("*.toml"))
    }


def load(name: str) -> Mapping:
    """A built-in mapping, or else the file at that path. Never pass it a name from a request."""
    if name in (known := built_in()):
        return known[name]
    try:
        with Path(name).open("rb") as file:
            return parse(file.read(LARGEST + 1), name)
    except OSError as error:
        if Path(name).suffix:
            raise Problem(f"Cannot read {name}: {error.strerror}.") from None
        raise Problem(unknown("mapping", name, known)) from None


def parse(content: bytes, name: str) -> Mapping:
    if len(content) > LARGEST:
        raise Problem(f"{name}: a mapping has at most {LARGEST:,} bytes.")
    try:
        return Mapping.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except tomllib.TOMLDecodeError as error:
        raise Problem(f"{name} is not valid TOML: {error}.") from None
    except ValidationError as error:
        path, message = next(field_errors(error))
        raise Problem(": ".join(filter(None, (name, path, message)))) from None
    except (ValueError, RecursionError):
        raise Problem(f"{name} is not a TOML file in UTF-8.") from None
