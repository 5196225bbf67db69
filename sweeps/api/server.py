"""django-ninja, made to read JSON exactly, and to describe the gate's errors."""

from collections.abc import Iterable
from http import HTTPStatus
from typing import Any, NoReturn

from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import HttpError
from ninja.openapi.schema import OpenAPISchema
from ninja.parser import Parser

from sweeps.api import errors
from sweeps.api.errors import InvalidFields, Rejected
from sweeps.api.routes import Routes
from sweeps.formats.parsing import causes, parse_json

_ERRORS = {"get": (400, 401, 404, 422, 503), "post": (400, 401, 403, 404, 409, 411, 413, 422, 503)}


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
        """The gate answers for every error."""
        self.add_exception_handler(HttpError, _unreadable)

    def validation_error_from_error_contexts(self, error_contexts: list[Any]) -> Any:
        """A path's first part is the name of the view's argument, unless that is the field."""
        return InvalidFields(
            cause
            for each in error_contexts
            for cause in causes(
                each.pydantic_validation_error, skip=each.model.__ninja_param_source__ != "path"
            )
        )

    def get_openapi_schema(self, **where: Any) -> OpenAPISchema:
        schema = super().get_openapi_schema(**where)
        problem = errors.ProblemDetails.model_json_schema(
            ref_template="#/components/schemas/{model}"
        )
        models = schema["components"]["schemas"] | {**problem.pop("$defs"), "Problem": problem}
        # The lists' parameters are described where they are used.
        schema["components"]["schemas"] = {n: m for n, m in models.items() if "Listing" not in n}
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        content = {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        schema["paths"] = dict(sorted(schema["paths"].items(), key=lambda each: each[0].count("/")))
        for operations in schema["paths"].values():
            for method, operation in operations.items():
                operation["security"] = [{"token": []}]
                operation["responses"] |= {
                    status: {"description": HTTPStatus(status).phrase, "content": content}
                    for status in _ERRORS[method]
                }
                operation["responses"] |= _FROM_THE_WEB_SERVER
        return schema


def _unreadable(request: HttpRequest, error: Any) -> NoReturn:
    raise Rejected("malformed", f"The body cannot be read: {error.__cause__}.")
