import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from sweepconsole.sandbox.books import Books


class Fault(BaseModel):
    """A malfunction to inject, and the requests that it applies to."""

    model_config = ConfigDict(extra="forbid")

    fault: Literal["down", "slow", "refuse", "lose_reply", "answer"]
    path: str = "/"  # The start of the path, such as /accounting.
    workspace: str | None = None
    order: str | None = None
    times: Annotated[int, Field(ge=1)] | None = None  # None means until it is cleared.
    seconds: Annotated[float, Field(ge=0, le=3600)] = 30  # The delay, for "slow".
    retry_after: Annotated[str, Field(pattern=r"^[ -~]+$")] | None = None
    # For "answer": a status and body to send without acting, or fields to change after acting.
    status: Annotated[int, Field(ge=200, le=599)] = 200
    body: str = ""
    change: dict[str, Any] | None = None

    @field_validator("path")
    @classmethod
    def _starts_a_route(cls, path: str) -> str:
        if not any(route.startswith(path) for route in Books().routes()):
            raise ValueError(f"no route starts with {path!r}")
        return path

    @field_validator("body", mode="before")
    @classmethod
    def _as_text(cls, body: Any) -> str:
        return body if isinstance(body, str) else json.dumps(body)

    def take_if_matching(self, path: str, body: dict[str, Any]) -> bool:
        """Whether the fault applies to this request. If so, use up one of its `times`."""
        order, workspace = body.get("order"), body.get("workspace")
        if isinstance(order, dict):  # A delivery.
            workspace = order.get("workspace")
            order = order.get("ref")
        is_meant = self.order in (None, order) and self.workspace in (None, workspace)
        if self.times == 0 or not path.startswith(self.path) or not is_meant:
            return False
        self.times = self.times and self.times - 1
        return True
