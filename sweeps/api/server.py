"""django-ninja, adapted to parse JSON without rounding, and to describe our errors in OpenAPI."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, NoReturn

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import HttpError
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser

from sweeps.api.errors import MEDIA_TYPE, InvalidFields, ProblemDetails, Rejected
from sweeps.api.routes import Routes
from sweeps.formats.parsing import field_errors, parse_json

_ERRORS = {
    "get": (400, 401, 404, 422, 429, 503),
    "post": (400, 401, 403, 404, 409, 411, 413, 422, 429, 503),
}
_RETRY_AFTER = {
    "description": "The seconds until the token's rate limit starts afresh.",
    "required": True,
    "schema": {"type": "integer", "minimum": 1},
}
_FROM_THE_WEB_SERVER = {status: {"description": HTTPStatus(status).phrase} for status in (414, 431)}


class _ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        try:
            return parse_json(request.body.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError("it is not UTF-8") from None


class Api(NinjaAPI):
    def __init__(self, parts: Iterable[Routes[Any]], **options: Any) -> None:
        super().__init__(parser=_ExactParser(), **options)
        for routes in parts:
            self.add_router("", routes.router)

    def set_default_exception_handlers(self) -> None:
        """Drop django-ninja's handlers, so that every error reaches `gate.guarded`."""
        self.add_exception_handler(HttpError, _unreadable)

    def validation_error_from_error_contexts(self, error_contexts: list[Any]) -> Any:
        """An error's location starts with the view's argument. Skip that, except in a URL path."""
        return InvalidFields(
            error
            for each in error_contexts
            for error in field_errors(
                each.pydantic_validation_error, skip=each.model.__ninja_param_source__ != "path"
            )
        )

    def get_openapi_schema(self, **where: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**where)
        components = schema["components"]
        problem = ProblemDetails.model_json_schema(ref_template="#/components/schemas/{model}")
        models = components["schemas"] | {**problem.pop("$defs"), "Problem": problem}
        # The lists' parameters are described where they are used.
        components["schemas"] = {name: models[name] for name in models if "Listing" not in name}
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        schema["paths"] = dict(sorted(schema["paths"].items(), key=lambda each: each[0].count("/")))
        for operations in schema["paths"].values():
            for method, operation in operations.items():
                operation["security"] = [{"token": []}]
                operation["responses"] |= {
                    status: {"description": HTTPStatus(status).phrase, "content": content}
                    for status in _ERRORS[method]
                }
                operation["responses"][429]["headers"] = {"Retry-After": _RETRY_AFTER}
                operation["responses"] |= _FROM_THE_WEB_SERVER
        return schema


def _unreadable(request: HttpRequest, error: Any) -> NoReturn:
    raise Rejected("malformed", f"The body cannot be read: {error.__cause__}.")
