from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = str(exception) or "Your account may not do this."
    return render(
        request, "sweeps/error.html", {"title": "Not allowed", "detail": detail}, status=403
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "There is no such page, or it belongs to a workspace that you are not a member of."
    return render(
        request, "sweeps/error.html", {"title": "Not found", "detail": detail}, status=404
    )


def server_error(request: HttpRequest) -> HttpResponse:
    detail = "The server has logged why."
    words = {"title": "Something went wrong", "detail": detail}
    return HttpResponse(render_to_string("sweeps/error.html", words), status=500)
