"""Request bodies and replies. Both are records, in the shape that import and export use."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationInfo,
    model_validator,
)

from sweeps.formats.fields import Name
from sweeps.formats.shapes import Shape

_NULL = {"type": "null"}


def _addressable(ref: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]|(^|/)\.{0,2}(/|$)", ref):
        raise ValueError(
            "could not be part of an address. Leave out control characters, and any empty, "
            "'.' or '..' part between slashes"
        )
    return ref


LAX = Strict(False)  # For a choice, which is plain text in JSON: `Annotated[Status, LAX]`.
NewName = Annotated[Name, AfterValidator(_addressable)]


def _describe(schema: dict[str, Any], body: Any) -> None:
    """Null means left out. Without an example, the docs would offer a body that is refused."""
    if body.EXAMPLE is not None:
        schema["examples"] = [body.EXAMPLE]
    for name, field in schema["properties"].items():
        if name not in schema.get("required", ()) and _NULL not in field.get("anyOf", ()):
            about = {
                key: field.pop(key) for key in ("title", "default", "description") if key in field
            }
            schema["properties"][name] = {"anyOf": [field, _NULL], **about}


class Body(Shape):
    model_config = ConfigDict(strict=True, json_schema_extra=_describe)

    EXAMPLE: ClassVar[dict[str, Any] | None] = None


class NewRecord(Body):
    """As in an import file, it may say its type and workspace."""

    TYPE: ClassVar[str]

    type: str | None = Field(None, exclude=True)
    workspace: str | None = Field(None, exclude=True, description="Must be the token's.")

    @model_validator(mode="after")
    def _belongs_here(self, info: ValidationInfo) -> Any:
        ours = {"type": self.TYPE, "workspace": (info.context or {})["request"].workspace.slug}
        for name, expected in ours.items():
            if getattr(self, name) not in (None, expected):
                raise ValueError(f"{name}: must be {expected!r} here, or left out")
        return self


class Reply(Shape):
    type: str
    workspace: str
