"""Every error is RFC 9457 problem details, with a `code` for programs and a `detail` for people."""

from collections.abc import Iterable
from http import HTTPStatus
from itertools import islice

from django.http import HttpResponse, JsonResponse
from pydantic import BaseModel, Field

from sweeps.db.errors import explain_outage
from sweeps.problems import Invalid, Problem

MEDIA_TYPE = "application/problem+json"
MOST_FIELD_ERRORS = 20

# Any other code is a 409: the records' current state does not allow the request.
STATUSES = {
    "malformed": 400,
    "idempotency_key_missing": 400,
    "unauthenticated": 401,
    "token_expired": 401,
    "read_only": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "length_required": 411,
    "too_large": 413,
    "invalid": 422,
    "idempotency_key_reused": 422,
    "rate_limited": 429,
    "server_error": 500,
    "unavailable": 503,
}


class Fault(BaseModel):  # The OpenAPI description publishes this name.
    field: str
    detail: str


class ProblemDetails(BaseModel):
    type: str
    title: str
    status: int
    code: str = Field(description="For programs. Expect codes that you do not know.")
    detail: str = Field(description="For people: the cause, and the fix.")
    errors: list[Fault] = []


class Rejected(Problem):
    """A problem that only an HTTP request can have, with its code and response headers."""

    def __init__(self, code: str, message: str, **headers: str) -> None:
        super().__init__(message)
        self.code = code
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


class InvalidFields(Problem):
    code = Invalid.code

    def __init__(self, fields: Iterable[tuple[str, str]]) -> None:
        self.fields = list(islice(fields, MOST_FIELD_ERRORS))
        super().__init__("; ".join(": ".join(filter(None, each)) for each in self.fields))


def unavailable(error: BaseException) -> Rejected:
    message = f"{explain_outage(error)} Send the same request again."
    return Rejected("unavailable", message, Retry_After="5")


def respond(problem: Problem) -> HttpResponse:
    if isinstance(problem, Invalid):
        problem = InvalidFields([(problem.field, str(problem))])
    status = HTTPStatus(STATUSES.get(problem.code, 409))
    fields = problem.fields if isinstance(problem, InvalidFields) else []
    details = ProblemDetails(
        type="about:blank",
        title=status.phrase,
        status=status,
        code=problem.code,
        detail=str(problem),
        errors=[Fault(field=field, detail=detail) for field, detail in fields],
    )
    return JsonResponse(
        details.model_dump(exclude_defaults=True),
        status=status,
        content_type=MEDIA_TYPE,
        headers=problem.headers if isinstance(problem, Rejected) else None,
    )
