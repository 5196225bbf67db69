import threading

import pytest

from commerce import services
from tests.support.servers.stripe import KEY, SECRET, FakeStripe


@pytest.fixture
def stripe(configure):
    with FakeStripe() as fake:
        threading.Thread(target=fake.serve_forever, args=[0.01], daemon=True).start()
        configure(
            STRIPE_API_KEY=KEY,
            STRIPE_WEBHOOK_SECRET=SECRET,
            STRIPE_API_URL=fake.url,
            STRIPE_RATE=10_000,
        )
        yield fake
        fake.shutdown()


@pytest.fixture
def customer(stripe):
    return stripe.add("customers", invoice_settings={"default_payment_method": "pm_good"})


@pytest.fixture
def adapter(stripe):
    return services.accounting(None)
