"""A pack is a file of ready rules for one application. A source takes it with `pack = "NAME"`.

Its rules become what a user could have written, and are validated as those are. In its strings,
`${name}` is a parameter or a piece of SQL from its `[sql]` table. A user's own strings stay as
they are. No pack sets a mode, so each rule only reports until the user chooses one.
"""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

from sweepconsole.sources.rules.schema import Part, Source
from sweepconsole.sources.rules.sql import Dialect
from sweeps.text import secrets
from sweeps.text.wording import unknown

FOLDER = Path(__file__).parents[1] / "packs"

Settings = dict[str, Any]


class Unfit(Exception):
    """The rules file asks of a pack what it cannot give. The argument is the cause."""


class Parameter(Part):
    about: str
    pattern: re.Pattern[str]  # Its group is the value, which is pasted into SQL or a request.
    default: str | None = None
    is_secret: bool = False


class Pack(Part):
    database: Dialect
    time_zone: str | None = None
    parameters: dict[str, Parameter] = {}
    requires: dict[str, str] = {}  # Of every rule.
    sql: dict[str, str] = {}  # Each may use those before it.
    rules: dict[str, Settings]


def available() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


@cache
def read(name: str) -> Pack:
    if name not in available():
        raise Unfit(unknown("pack", name, available()))
    return Pack.model_validate(tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8")))


def with_pack(source: Source, rules: Settings) -> Settings:
    """The file's rules for a source, and an empty one for each rule that only its pack has."""
    if not source.pack:
        if source.parameters.model_extra:
            raise Unfit("`parameters` needs a `pack`.")
        return rules
    pack = read(source.pack)
    if source.dialect != pack.database:
        raise Unfit(f"The pack {source.pack} is for {pack.database}, and `url` is not.")
    if pack.time_zone and str(source.time_zone) != pack.time_zone:
        raise Unfit(f'The pack {source.pack} needs time_zone = "{pack.time_zone}".')
    _values(pack, source)  # A bad parameter is one fault of the source, not one of each rule.
    return {name: {} for name in pack.rules} | rules


def completed(source: Source, name: str, given: Settings) -> Settings | None:
    """A rule's settings, with the pack's beneath them. None if the rule is turned off."""
    if not source.pack:
        return given
    pack = read(source.pack)
    if name not in pack.rules:
        if "table" not in given:
            raise Unfit(unknown("rule", name, pack.rules))
        return given
    if given.keys() & {"table", "schema", "key"}:
        raise Unfit("The pack has a rule with this name. Give your own rule another.")
    own, given = dict(pack.rules[name]), dict(given)
    # Any setting turns on a rule that the pack leaves off, so that none is ignored.
    is_enabled = given.pop("enabled", own.pop("enabled", True) or bool(given))
    if not isinstance(is_enabled, bool):
        raise Unfit("enabled: Write true or false.")
    # An `env:NAME` is not yet replaced, and could be any mode.
    may_be_automatic = str(given.get("mode")).startswith(("automatic", "env:"))
    if (why := own.pop("needs_a_person", "")) and may_be_automatic:
        raise Unfit(f'It cannot be automatic, because {why}. Write mode = "approve" in the file.')
    return _merged(pack, _values(pack, source), own, given) if is_enabled else None


def _merged(pack: Pack, values: Mapping[str, str], own: Settings, given: Settings) -> Settings:
    """Conditions add up, so that narrowing a rule drops none of the pack's safeguards."""
    repair = own.pop("repair", None)
    own["requires"] = pack.requires | own.get("requires", {})
    rule: Settings = _filled(own, values)
    try:
        rule["repair"] = _filled(repair, values)
    except KeyError as error:
        if given.get("mode") in ("approve", "automatic") and "repair" not in given:
            name = error.args[0]
            about = pack.parameters[name].about
            raise Unfit(f"Its repair needs the source's `parameters.{name}`: {about}.") from None
    for name, value in given.items():
        is_added = name in ("when", "requires") and isinstance(value, dict)
        rule[name] = rule.get(name, {}) | value if is_added else value
    return rule


def _values(pack: Pack, source: Source) -> dict[str, str]:
    """What each `${name}` stands for. No message quotes a value, which may be a credential."""
    values = {name: p.default for name, p in pack.parameters.items() if p.default is not None}
    for name, value in (source.parameters.model_extra or {}).items():
        if not (parameter := pack.parameters.get(name)):
            raise Unfit(unknown("parameter", name, pack.parameters))
        if not (match := isinstance(value, str) and parameter.pattern.fullmatch(value)):
            raise Unfit(f"parameters.{name}: Write {parameter.about}.")
        values[name] = match[1]
        if parameter.is_secret:
            secrets.conceal(match[1])
    for name, text in pack.sql.items():
        values[name] = Template(text).substitute(values)
    return values


def _filled(template: Any, values: Mapping[str, str]) -> Any:
    """Raises `KeyError` for a parameter that has no value."""
    if isinstance(template, dict):
        return {_filled(name, values): _filled(each, values) for name, each in template.items()}
    if isinstance(template, list):
        return [_filled(each, values) for each in template]
    return Template(template).substitute(values) if isinstance(template, str) else template
