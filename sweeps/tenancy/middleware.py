from collections.abc import Callable

from django.db import OperationalError, connection, transaction
from django.http import HttpRequest, HttpResponse

from sweeps.db import scope
from sweeps.tenancy.access import Access

View = Callable[[HttpRequest], HttpResponse]


def workspace_scope(get_response: View) -> View:
    """Run each request in its user's workspaces.

    This is middleware, not a view decorator, because a template response renders after its
    view has returned.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            access = Access.of(request) if request.user.is_authenticated else None
        except OperationalError:
            return HttpResponse("The database is unreachable.", "text/plain", status=503)
        if access is None:
            return get_response(request)
        with scope.for_request(access.workspace_ids):
            response = get_response(request)
            # By now Django has turned any error into a response, so roll back explicitly.
            if response.status_code >= 500 and connection.in_atomic_block:
                transaction.set_rollback(True)
            return response

    return middleware
