"""An HTTP repair, and the request that it makes for one row. A row's text never becomes syntax."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from sweepconsole.sources.rules.values import as_text
from sweeps import Refused
from sweeps.text.secrets import concealed

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _whole(text: str) -> str:
    """`env:NAME` has been replaced by now, unless it is only a part of the text."""
    if re.search(r"\benv: ?[A-Z]", text):
        raise ValueError("env:NAME must be the whole text, so put all of it in the variable")
    return text


def _address(url: str) -> str:
    if named := re.search(r"[/=]:(\w+)(?:[/?&.]|$)", url):
        raise ValueError(f"An address takes a column as {{{named[1]}}}, with no colon")
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-~]+", _PLACEHOLDER.sub("", url)) and "{" not in parts.netloc
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return url
    raise ValueError(
        "Write an address like https://shop.example.com/orders/{id}, with a fixed host"
    )


def _secret(secret: str) -> str:
    if secret.startswith("whsec_") and not re.fullmatch(r"[A-Za-z0-9+/]{16,}=*", secret[6:]):
        raise ValueError("After whsec_ must come at least 16 characters of Base64")
    return secret


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


Whole = Annotated[str, AfterValidator(_whole)]


class HttpRepair(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    url: Annotated[Whole, AfterValidator(_address)]
    method: Annotated[Literal["POST", "PUT", "PATCH", "DELETE"], BeforeValidator(_upper)] = "POST"
    # These two are no part of the rule's digest, so that a new credential voids no approval.
    headers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")],
        Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$"), AfterValidator(_whole)],
    ] = Field({}, exclude=True, repr=False)
    secret: Annotated[Whole, AfterValidator(_secret)] = Field("", exclude=True, repr=False)
    body: dict[str, JsonValue] | None = None

    @property
    def placeholders(self) -> Iterator[str]:
        return (
            each[0]
            for each in _PLACEHOLDER.finditer(
                f"{self.url} {json.dumps(self.body, ensure_ascii=False)}"
            )
        )

    def address(self, row: Mapping[str, Any]) -> str:
        def part(match: re.Match[str]) -> str:
            value = row[match[1]]
            # A server would read these as another path, such as that of all orders.
            if value is None or as_text(value) in ("", ".", ".."):
                raise Refused(f"The row's {match[1]} is {value!r}, which an address cannot hold.")
            return quote(as_text(value), safe="")

        return _PLACEHOLDER.sub(part, self.url)

    def content(self, rule: str, row: Mapping[str, Any]) -> str:
        if self.body is None and self.method == "DELETE":
            return ""
        body = {"rule": rule, "row": row} if self.body is None else _filled(self.body, row)
        return json.dumps(body, default=as_text)

    def shown(self, rule: str, row: Mapping[str, Any]) -> str:
        """The request, for a person to read. It leaves out credentials."""
        address = re.sub(r"//[^/]*@", "//", self.address(row), count=1)
        lines = [f"{self.method} {address}", *(f"{name}: …" for name in self.headers)]
        return concealed("\n".join([*lines, "", self.content(rule, row)]).strip())


def _filled(template: Any, row: Mapping[str, Any]) -> Any:
    """A string that is only a placeholder takes the value's own type."""
    if isinstance(template, dict):
        return {name: _filled(each, row) for name, each in template.items()}
    if isinstance(template, list):
        return [_filled(each, row) for each in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return row[whole[1]]
    return _PLACEHOLDER.sub(lambda m: "" if row[m[1]] is None else as_text(row[m[1]]), template)
