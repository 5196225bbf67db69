import threading

import pytest

from tests.support.stripe import KEY, SECRET, FakeStripe


@pytest.fixture
def stripe(configure):
    with FakeStripe() as fake:
        threading.Thread(target=fake.serve_forever, args=[0.01], daemon=True).start()
        configure(STRIPE_API_KEY=KEY, STRIPE_WEBHOOK_SECRET=SECRET, STRIPE_API_URL=fake.url)
        yield fake
        fake.shutdown()
