from contextlib import ExitStack
from uuid import uuid4

import pytest

from tests.commerce.services.conftest import stripe  # noqa: F401
from tests.support.servers.services import Services


@pytest.fixture
def account(configure):
    """Starts a sandbox that has its own books and token."""
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    with ExitStack() as stopping:

        def start():
            server = Services(token=f"token-{uuid4()}")
            server.start()
            stopping.callback(server.stop)
            return server

        yield start
