from django.contrib.auth import login
from django.http import HttpResponse
from django.urls import include, path  # noqa: F401  The how-to's line needs it.
from library.models import Reader


def enter(request):
    """A sign-in that is nothing like Sweep Console's own."""
    if email := request.GET.get("as"):
        login(request, Reader.objects.get(email=email))
    return HttpResponse("The host's sign-in")


urlpatterns = [path("enter/", enter)]
