"""Cursor pagination, so that inserts and deletes never make a list repeat or skip a record."""

from typing import Annotated, Any, Literal, TypeVar

from django.db.models import Model, QuerySet
from pydantic import BaseModel, Field, ValidationInfo, create_model, model_validator

from sweeps.formats.fields import STORABLE
from sweeps.formats.shapes import Shape
from sweeps.text.wording import unknown

M = TypeVar("M", bound=Model)

LONGEST_PAGE = 200

Filter = Annotated[str, Field(max_length=200), STORABLE]


class Listing(BaseModel):
    """A list's query string. Each field of a subclass filters on the column of the same name."""

    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = Field(
        None, description="The `next_cursor` of the page before."
    )
    limit: int = Field(50, ge=1, le=LONGEST_PAGE)
    sort: Literal["oldest", "newest"] = "oldest"

    @model_validator(mode="before")
    @classmethod
    def _known_parameters(cls, data: Any, info: ValidationInfo) -> Any:
        """A misspelled filter would otherwise list everything."""
        for name in (info.context or {})["request"].GET:
            if name not in cls.model_fields:
                raise ValueError(unknown("parameter", name, cls.model_fields))
        return data

    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude=set(Listing.model_fields), exclude_none=True, by_alias=True)

    def take(self, rows: QuerySet[M]) -> tuple[list[M], str | None]:
        order, beyond = ("pk", "pk__gt") if self.sort == "oldest" else ("-pk", "pk__lt")
        rows = rows.filter(**self.filters(), **{beyond: self.cursor} if self.cursor else {})
        found = list(rows.order_by(order)[: self.limit + 1])
        page = found[: self.limit]
        return page, str(page[-1].pk) if len(found) > len(page) else None


def page_of(reply: type[Shape]) -> type[BaseModel]:
    return create_model(
        f"{reply.__name__}Page",
        data=(list[reply], ...),  # type: ignore[valid-type]
        next_cursor=(str | None, Field(description="Null on the last page.")),
    )
