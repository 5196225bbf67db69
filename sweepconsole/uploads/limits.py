from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

LARGEST = 50_000_000  # Bytes.
TOO_LARGE = (
    f"An upload has at most {LARGEST // 10**6} MB. "
    "Split the file, or use manage.py import_records or reconcile."
)
_REST_OF_THE_FORM = 200_000  # Room for a mapping file.

View = Callable[[HttpRequest], HttpResponse]


def context_processor(request: HttpRequest) -> dict[str, object]:
    """For the form on the Money page, which is in `commerce` and cannot import this app."""
    return {"largest_upload": LARGEST, "too_large": TOO_LARGE}


def refuse_large_uploads(get_response: View) -> View:
    """Judge by the stated length. This is middleware, as the CSRF check reads the whole body."""

    def middleware(request: HttpRequest) -> HttpResponse:
        length = request.headers.get("Content-Length", "")
        is_upload = request.path_info.startswith("/uploads/") and length.isdecimal()
        if is_upload and float(length) > LARGEST + _REST_OF_THE_FORM:
            text = {"title": "The file is too large", "detail": TOO_LARGE}
            return HttpResponse(render_to_string("sweeps/error.html", text), status=413)
        return get_response(request)

    return middleware
