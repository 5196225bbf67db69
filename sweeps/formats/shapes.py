"""The base of every record, whether in a file or in the API."""

from collections.abc import Callable
from functools import cache
from typing import Any, Self, cast

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler, model_serializer, model_validator

from sweeps.text.wording import unknown


class Shape(BaseModel):
    """Null means omitted. An unknown field is an error, since it may be a misspelled deadline."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def of(cls, row: object, **given: Any) -> Self:
        """A stored row's record: the fields given, and the row's own attributes for the rest.

        It is not validated, so that whatever is stored can always be exported.
        """
        own = {name: getattr(row, name) for name in cls.model_fields if name not in given}
        return cast(Self, cls.model_construct(**own, **given))

    def as_json(self) -> dict[str, Any]:
        # No warnings: a row holds a choice as plain text, where the shape has an enumeration.
        return self.model_dump(mode="json", warnings=False)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        """Describe the fields, which `_without_blanks` would hide from OpenAPI."""
        described = handler(_unserialized(schema))
        if handler.mode == "serialization":
            # A later version's answers may have more fields.
            handler.resolve_ref_schema(described).pop("additionalProperties", None)
        return described

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for name in data:
            if name not in cls.model_fields:
                raise ValueError(unknown("field", name, cls.model_fields))
        return {name: value for name, value in data.items() if value is not None}

    @model_serializer(mode="wrap")
    def _without_blanks(self, dump: Callable[[Self], dict[str, Any]]) -> Any:
        required = _required(type(self))
        return {
            name: value
            for name, value in dump(self).items()
            if value not in (None, "") or name in required
        }


@cache
def _required(shape: type[Shape]) -> frozenset[str]:
    return frozenset(name for name, field in shape.model_fields.items() if field.is_required())


def _unserialized(schema: Any) -> Any:
    """A copy of a model's core schema, without its serializer."""
    plain = {key: value for key, value in schema.items() if key != "serialization"}
    if schema["type"] != "model":  # A validator, which wraps the model's own schema.
        plain["schema"] = _unserialized(schema["schema"])
    return plain
