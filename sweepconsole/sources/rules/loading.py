"""Read the rules file: TOML, then a dictionary, then sources and rules.

Nothing here raises. A fault takes out only the rule or the source that has it.
"""

import json
import os
import re
import tomllib
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sweepconsole.sources.rules import packs, wording
from sweepconsole.sources.rules.schema import Rule, Source
from sweeps.text import secrets
from sweeps.text.escaping import storable

M = TypeVar("M", bound=BaseModel)

_NAME = re.compile(r"[a-z][a-z0-9_]{0,63}")
_BAD_NAME = "A name is up to 64 lowercase letters, digits and underscores."
# A source is a service too, and its outage would stop another service of the same name.
_OUR_SERVICES = {"alerts", "email"}


@dataclass(frozen=True)
class Fault:
    path: Path
    source: str
    rule: str
    cause: str

    def __str__(self) -> str:
        place = ".".join(filter(None, (self.source, self.rule)))
        return storable(": ".join(filter(None, (str(self.path), place, self.cause))))


@dataclass
class RulesFile:
    path: Path | None = None
    content: bytes = b""
    sources: dict[str, Source] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)  # By `source.rule`, as are the broken.
    broken: dict[str, list[Fault]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)  # Of the file, or of a whole source.

    @property
    def all_faults(self) -> list[Fault]:
        return self.faults + [fault for each in self.broken.values() for fault in each]

    @property
    def names(self) -> list[str]:
        return [*self.rules, *self.broken]

    def rules_of(self, source: str) -> list[Rule]:
        return [rule for rule in self.rules.values() if rule.source.name == source]

    def on_disk(self) -> "RulesFile":
        """What a process that started now would read."""
        try:
            return (
                self if not self.path or self.path.read_bytes() == self.content else load(self.path)
            )
        except OSError:
            return self

    def unedited(self, name: str) -> Rule | None:
        """The rule, unless the file has changed or lost it since this process read it."""
        ours, newer = self.rules.get(name), self.on_disk().rules.get(name)
        return ours if ours and newer and ours.digest == newer.digest else None


class Invalid(Exception):
    """Its arguments are the causes."""


def load(path: Path, taken: Container[str] = ()) -> RulesFile:
    """`taken` are the names of the other sweeps."""
    file = RulesFile(path)
    try:
        file.content = path.read_bytes()
        text = file.content.decode(json.detect_encoding(file.content))
        document = tomllib.loads(text)
    except OSError as error:
        cause = f"It cannot be read: {error.strerror}."
    except UnicodeDecodeError:
        cause = "Save it as UTF-8."
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = wording.of_syntax(text, error)
    else:
        _add_sources(file, path, document, taken)
        return file
    file.faults.append(Fault(path, "", "", cause))
    return file


def _add_sources(
    file: RulesFile, path: Path, document: dict[str, Any], taken: Container[str]
) -> None:
    sources = document.get("sources", {})
    if document.keys() - {"sources"} or not isinstance(sources, dict):
        file.faults.append(Fault(path, "", "", "Every table must start with [sources.NAME]."))
    for name, given in sources.items() if isinstance(sources, dict) else ():
        try:
            if name in taken:
                raise Invalid("Another sweep has this name.")
            if name in _OUR_SERVICES:
                raise Invalid("One of our own services has this name.")
            settings = dict(_table(given))
            rules = _table(settings.pop("rules", {}))
            source = read_source(name, settings, path.parent)
            rules = packs.with_pack(source, rules)
            file.sources[name] = source
        except (Invalid, packs.Unfit) as error:
            file.faults += [Fault(path, name, "", cause) for cause in error.args]
            continue
        for rule, text in rules.items():
            _add_rule(file, path, source, rule, text)


def read_source(name: str, given: Mapping[str, Any], folder: Path) -> Source:
    source = _validate(Source, name, given, folder=folder)
    if source.dialect != "sqlite":
        secrets.conceal(*secrets.in_url(source.url), *secrets.in_url(source.write_url or ""))
    return source


def _add_rule(file: RulesFile, path: Path, source: Source, name: str, given: Any) -> None:
    try:
        if (given := packs.completed(source, name, _table(given))) is None:
            return
        rule = _validate(Rule, name, given, source=source)
    except (Invalid, packs.Unfit) as error:
        faults = [Fault(path, source.name, name, cause) for cause in error.args]
        if _NAME.fullmatch(name):
            file.broken[f"{source.name}.{name}"] = faults
        else:  # No pass can have this name.
            file.faults += faults
        return
    file.rules[rule.full_name] = rule
    if http := rule.http:
        headers = (
            v for k, v in http.headers.items() if k.lower() not in ("accept", "content-type")
        )
        _conceal(http.secret, *headers, *secrets.in_url(http.url))


def _table(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise Invalid("It must be a table, such as [sources.shop] or [sources.shop.rules.NAME].")
    return given


def _validate(model: type[M], name: str, given: Mapping[str, Any], **ours: Any) -> M:
    if not _NAME.fullmatch(name):
        raise Invalid(_BAD_NAME)
    if stray := wording.GIVEN_BY_US.intersection(given):
        raise Invalid(*(f"Unknown setting {each!r}." for each in sorted(stray)))
    try:
        return model.model_validate({**_resolved(given), "name": name, **ours})
    except ValidationError as error:
        raise Invalid(*(wording.of_setting(model, each) for each in error.errors())) from None


def _resolved(value: Any, *, is_sent: bool = False) -> Any:
    """Replace each `env:NAME`. What a request's body takes from the environment is a secret."""
    if isinstance(value, dict):
        return {k: _resolved(v, is_sent=is_sent or k == "body") for k, v in value.items()}
    if isinstance(value, list):
        return [_resolved(each, is_sent=is_sent) for each in value]
    if not (isinstance(value, str) and re.fullmatch(r"env:\w+", value)):
        return value
    if not (found := os.environ.get(value[4:], "").strip()):
        raise Invalid(f"The environment variable {value[4:]} is not set.")
    _conceal(found if is_sent else "")
    return found


def _conceal(*texts: str) -> None:
    secrets.conceal(*(each for each in texts if len(each) >= secrets.SHORTEST))


_current = RulesFile()


def current() -> RulesFile:
    """The file as this process read it, when it started."""
    return _current


def use(file: RulesFile) -> None:
    global _current
    _current = file
