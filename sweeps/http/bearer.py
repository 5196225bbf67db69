from django.http import HttpRequest


def bearer_token(request: HttpRequest) -> str | None:
    """The token in the request's Authorization header, or None if it has none."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None
