"""Base classes of request bodies and replies, which have the same shapes as imported records."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, ConfigDict, Field, Strict, ValidationInfo, model_validator

from sweeps.formats.fields import Label, Name
from sweeps.formats.shapes import Shape

_NULL = {"type": "null"}
_ANNOTATIONS = ("title", "default", "description")


def _url_safe(ref: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]|(^|/)\.{0,2}(/|$)", ref):
        raise ValueError(
            "could not be part of an address. Leave out control characters, and any empty, "
            "'.' or '..' part between slashes"
        )
    return ref


LAX = Strict(False)  # Lets an enumeration accept plain text: `Annotated[Status, LAX]`.
NewName = Annotated[Name, AfterValidator(_url_safe)]


def _extend_schema(schema: dict[str, Any], body: Any) -> None:
    """Add the example to the JSON schema, and let optional fields be null, meaning omitted.

    Without an example, the API docs would generate a body that is refused.
    """
    if body.EXAMPLE is not None:
        schema["examples"] = [body.EXAMPLE]
    for name, field in schema["properties"].items():
        if name not in schema.get("required", ()) and _NULL not in field.get("anyOf", ()):
            about = {key: field.pop(key) for key in _ANNOTATIONS if key in field}
            schema["properties"][name] = {"anyOf": [field, _NULL], **about}


class Body(Shape):
    model_config = ConfigDict(strict=True, json_schema_extra=_extend_schema)

    EXAMPLE: ClassVar[dict[str, Any] | None] = None


class NewRecord(Body):
    """A body that creates a record. Like an imported one, it may give its type and workspace."""

    TYPE: ClassVar[str]

    type: str | None = Field(None, exclude=True)
    workspace: str | None = Field(None, exclude=True, description="Must be the token's.")

    @model_validator(mode="after")
    def _belongs_here(self, info: ValidationInfo) -> Any:
        required = {"type": self.TYPE, "workspace": (info.context or {})["request"].workspace.slug}
        for name, expected in required.items():
            if getattr(self, name) not in (None, expected):
                raise ValueError(f"{name}: must be {expected!r} here, or left out")
        return self


class Assignment(Body):
    EXAMPLE = {"owner": ""}

    owner: Label = Field(description="The username of an operator or admin. Empty for nobody.")


class Reply(Shape):
    type: str
    workspace: str
