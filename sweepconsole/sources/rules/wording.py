"""Say what is wrong with a rules file. No message quotes a value, which may be a credential."""

import re
from typing import Any

from pydantic import BaseModel

from sweepconsole.sources.rules.requests import HttpRepair
from sweepconsole.sources.rules.schema import Payment, Repair, Rule, Source
from sweepconsole.sources.rules.sql import PASTED, describe_pasted
from sweeps.text.wording import unknown

_PARTS: dict[object, type[BaseModel]] = {"repair": Repair, "http": HttpRepair, "payment": Payment}
_HEADINGS: dict[type[BaseModel], str] = {
    Source: "[sources.NAME]",
    Rule: "[sources.NAME.rules.NAME]",
}
GIVEN_BY_US = {"name", "folder", "source"}
# For a value of the wrong shape, which pydantic would describe in Python's terms.
_SHAPE_ERRORS = {"dict_type", "model_type", "tuple_type", "too_long", "too_short", "zoneinfo_str"}
_EXAMPLES = {
    "time_zone": 'time_zone = "UTC", or "Europe/Berlin"',
    "parameters": 'parameters.prefix = "wp_"',
    "key": 'key = "id"',
    "show": 'show = ["sku", "quantity"]',
    "value": 'value = ["total", "USD"]',
    "when": """when."It is held" = "status = 'held'\"""",
    "requires": 'requires."It has orders" = "EXISTS (SELECT 1 FROM orders)"',
    "payment": 'payment = { column = "intent", is = "paid" }',
    "repair": 'repair.sql = "DELETE FROM locks WHERE id = :id"',
    "sql": 'repair.sql = "DELETE FROM locks WHERE id = :id"',
    "http": 'repair.http = { url = "https://shop.example.com/orders/{id}" }',
    "headers": 'headers = { Authorization = "env:SHOP_TOKEN" }',
    "body": 'body = { order = "{id}" }',
}


def of_syntax(text: str, error: Exception) -> str:
    cause = f"It is not valid TOML: {error}."
    if not (place := re.search(r"at line (\d+), column (\d+)\)$", str(error))):
        return cause
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    if pasted := PASTED.match(line, column):
        return f"{cause} {describe_pasted(pasted[0])}."
    if line.count("{") > line.count("}"):
        return f"{cause} Keep {{ and }} on one line, or write lines like {_EXAMPLES['when']}."
    return cause


def of_setting(model: type[BaseModel], error: Any) -> str:
    place = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        *parents, name = error["loc"]
        part = _PARTS[parents[-1]] if parents else model
        for home, heading in _HEADINGS.items() if part in (Source, Rule, Repair) else ():
            if name in _settings(home):  # TOML gives a line to the last heading above it.
                return f"`{name}` belongs under {heading}, before the next heading."
        return unknown("setting", name, _settings(part))
    setting = next((each for each in reversed(error["loc"]) if isinstance(each, str)), "")
    is_too_short = error["type"] == "missing" and isinstance(error["loc"][-1], int)
    if setting in _EXAMPLES and (is_too_short or error["type"] in _SHAPE_ERRORS):
        return f"{setting}: Write it like {_EXAMPLES[setting]}."
    if error["type"] == "missing":
        return f"`{place}` is missing."
    text = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place}: {text}." if place else f"{text}."


def _settings(model: type[BaseModel]) -> set[str]:
    fields = {each.alias or key for key, each in model.model_fields.items()} - GIVEN_BY_US
    return fields | {"rules"} if model is Source else fields
