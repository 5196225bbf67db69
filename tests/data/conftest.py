import pytest

pytest.register_assert_rewrite("tests.data.working")


@pytest.fixture
def sandbox(sandbox, configure):
    """It receives the webhooks too."""
    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    return sandbox
