"""A source and a rule, as the file gives them. Nothing here needs the source to be reachable."""

import re
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    model_validator,
)

from sweepconsole.sources.rules import values
from sweepconsole.sources.rules.requests import HttpRepair
from sweepconsole.sources.rules.sql import Dialect, Sql, Statement, require_listed
from sweeps.text.times import format_period, parse_period
from sweeps.text.wording import few

DIALECTS: dict[str, Dialect] = {
    "postgres": "postgresql",
    "postgresql": "postgresql",
    "pgsql": "postgresql",
    "postgis": "postgresql",
    "mysql": "mysql",
    "mysql2": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
}
# The driver takes any option as a Python argument. PostgreSQL's names those that it does not know.
MYSQL_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "ssl_check_hostname", "unix_socket", "charset")
_PLACE_OPTIONS = ("host", "hostaddr", "port", "dbname", "options", "service", "unix_socket")
LONGEST_AFTER = timedelta(days=36500)
OLD_ENOUGH = "It is old enough"  # The name of the condition that `at` and `after` make.


def _database(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_whole = parts.port != 0 and url.count("@") == parts.netloc.count("@") <= 1
        has_place = not parts.netloc if parts.scheme == "sqlite" else is_whole
        if (
            url.startswith(tuple(f"{each}://" for each in DIALECTS))
            and has_place
            and parts.path[1:]
        ):
            return url
    raise ValueError(  # It omits the value, which may hold a password.
        "Write it like postgres://user:password@host/shop, mysql://user:password@host/shop or "
        "sqlite:///shop.db, with any special characters percent-encoded"
    )


def _known_options(url: str) -> str:
    parts = urlsplit(url)
    for name, _ in parse_qsl(parts.query) if DIALECTS[parts.scheme] == "mysql" else ():
        if name not in MYSQL_OPTIONS:
            raise ValueError(f"Leave out the option {name!r}. MySQL's are {few(MYSQL_OPTIONS)}")
    return url


def _period(text: Any) -> timedelta:
    with suppress(OverflowError):
        if (period := parse_period(str(text))) <= LONGEST_AFTER:
            return period
    raise ValueError("It is longer than 100 years")


def _interval(period: timedelta) -> timedelta:
    if period % timedelta(minutes=1) or not timedelta(0) < period <= timedelta(weeks=1):
        raise ValueError("Write whole minutes, from a minute to a week")
    return period


def _timeout(period: timedelta) -> timedelta:
    if not timedelta(0) < period <= timedelta(minutes=1):
        raise ValueError("Write from 1 to 60 seconds")
    return period


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, Field(min_length=1, max_length=200)]
Period = Annotated[timedelta, BeforeValidator(_period)]
Url = Annotated[str, AfterValidator(_database), AfterValidator(_known_options)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Parameters(Part):
    """A pack's. Unlike a dictionary, this leaves a source hashable."""

    model_config = ConfigDict(extra="allow")


class Source(Part):
    name: str
    folder: Path  # The rules file's, where a relative SQLite path starts.
    workspace: Name
    url: Url = Field(repr=False)
    write_url: Url | None = Field(None, repr=False)
    every: Annotated[Period, AfterValidator(_interval)] = timedelta(minutes=1)
    timeout: Annotated[Period, AfterValidator(_timeout)] = timedelta(seconds=30)
    time_zone: ZoneInfo | None = None
    pack: Name | None = None
    parameters: Parameters = Field(Parameters(), repr=False)

    @model_validator(mode="after")
    def _one_kind_of_database(self) -> Self:
        if self.write_url and DIALECTS[urlsplit(self.write_url).scheme] != self.dialect:
            raise ValueError("`url` and `write_url` must be the same kind of database")
        return self

    @cached_property
    def dialect(self) -> Dialect:
        return DIALECTS[urlsplit(self.url).scheme]

    @property
    def product(self) -> str:
        return {"postgresql": "PostgreSQL", "mysql": "MySQL", "sqlite": "SQLite"}[self.dialect]

    @property
    def places(self) -> list[str]:
        """Where its databases are, without credentials."""
        places = []
        for url in map(urlsplit, filter(None, (self.url, self.write_url))):
            places.append(url.netloc.rpartition("@")[2] + url.path)
            places += [value for name, value in parse_qsl(url.query) if name in _PLACE_OPTIONS]
        return places


class Payment(Part):
    column: Name
    wanted: Literal["paid", "unpaid"] = Field(alias="is")


class Repair(Part):
    sql: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    max_rows: Annotated[StrictInt, Field(ge=1, le=1000)] = 1
    http: HttpRepair | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.sql) == bool(self.http):
            raise ValueError("Give either `sql` or `http`")
        return self


class Rule(Part):
    name: str
    source: Source = Field(exclude=True)
    about: Annotated[str, Field(max_length=500)] = ""
    in_schema: Name | None = Field(None, alias="schema")
    table: Name
    key: Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(min_length=1)]
    ref: Name | None = None
    at: Name | None = None
    after: Period = timedelta(0)
    when: dict[Name, str] = {}
    requires: dict[Name, str] = {}  # Conditions on the whole database. If one fails, so do scans.
    show: Annotated[tuple[Name, ...], BeforeValidator(_listed)] = ()
    value: tuple[Name, Name] | None = None
    payment: Payment | None = None
    repair: Repair | None = None
    mode: Literal["report", "approve", "automatic"] = "report"

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        is_changing = self.mode != "report"
        needs = {
            "`after` needs `at`": self.after and not self.at,
            "Give `when` or `at`, or every row would match": not (self.when or self.at),
            "`payment` needs `value`": self.payment and not self.value,
            f"The mode {self.mode} needs a `repair`": is_changing and not self.repair,
            "A SQL repair needs the source's `write_url`": self.writes
            and not self.source.write_url,
        }
        for text in filter(needs.get, needs):
            raise ValueError(text)
        return self

    @model_validator(mode="after")
    def _has_usable_templates(self) -> Self:
        place = ""
        try:
            named = [(f"when.{name!r}", text) for name, text in self.when.items()]
            named += [(f"requires.{name!r}", text) for name, text in self.requires.items()]
            for place, text in named:  # noqa: B007
                if Sql.read(text, self.source.dialect).placeholders:
                    raise ValueError("A condition names its columns with no colon")
            place = "repair.sql"
            for statement in self.statements:
                statement.check(self.columns)
            place = "repair.http"
            require_listed(self.http.placeholders if self.http else (), self.columns)
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None
        return self

    @cached_property
    def full_name(self) -> str:
        return f"{self.source.name}.{self.name}"

    @cached_property
    def digest(self) -> str:
        """Changes with the rule's text, and with the source or workspace that it is about."""
        source = self.source
        about = [source.name, source.workspace, source.places, str(source.time_zone)]
        return sha256(f"{self.model_dump_json()} {about}".encode()).hexdigest()[:24]

    @property
    def place(self) -> tuple[str | None, str]:
        """The table's schema, if one is named, and its name."""
        schema, _, table = self.table.rpartition(".")
        return (self.in_schema, self.table) if self.in_schema else (schema or None, table)

    @cached_property
    def currency(self) -> str:
        """The currency of every row, if `value` gives a code such as USD in place of a column."""
        return self.value[1] if self.value and re.fullmatch("[A-Z]{3}", self.value[1]) else ""

    @cached_property
    def identifying(self) -> list[str]:
        """The columns that say which row it is, and which money."""
        value = self.value[: 1 if self.currency else 2] if self.value else ()
        named = (*self.key, self.ref, *value, self.payment.column if self.payment else None)
        return [each for each in named if each]

    @cached_property
    def columns(self) -> list[str]:
        """The only columns that are ever copied, with the key first."""
        return list(dict.fromkeys(filter(None, (*self.identifying, self.at, *self.show))))

    @cached_property
    def conditions(self) -> list[Sql]:
        return [Sql.read(text, self.source.dialect) for text in self.when.values()]

    @property
    def conditions_in_words(self) -> dict[str, str]:
        age = f"{self.at} is {f'over {format_period(self.after)} ago' if self.after else 'past'}"
        return self.when | ({OLD_ENOUGH: age} if self.at else {})

    @cached_property
    def statements(self) -> list[Statement]:
        texts = self.repair.sql if self.repair else ()
        return [Statement(Sql.read(text, self.source.dialect)) for text in texts]

    @property
    def http(self) -> HttpRepair | None:
        return self.repair.http if self.repair else None

    @property
    def writes(self) -> bool:
        return self.mode != "report" and bool(self.repair and self.repair.sql)

    def is_same(self, before: str, now: str, *, exactly: bool) -> bool:
        """Whether a row's packed values are still those that a decision was made on.

        A person decides on everything that the page shows, so an approval needs `exactly`.
        """
        if exactly or before == now:
            return before == now
        old, new = values.unpack(before), values.unpack(now)
        return all(old[name] == new[name] for name in self.identifying)
