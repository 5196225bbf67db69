import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        server.shutdown()
