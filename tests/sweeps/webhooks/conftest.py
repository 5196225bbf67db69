import pytest

from tests.support.api import endpoint


@pytest.fixture
def hook(receiver, configure):
    """An endpoint of acme's, for expired grants."""
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    return endpoint(f"http://{receiver.address}/secret-path", "grant.expired")
