from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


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
