"""The steps of commerce's remote passes: what to ask a service, and how to apply its answer.

Answers are validated in `call`, before they are stored, so a bad answer changes nothing.
"""

from datetime import timedelta
from functools import partial

from commerce import services
from sweeps import Service

CALLS_AT_ONCE = 8

ACCOUNTING = Service(
    "Accounting", configured=partial(services.configured, "accounting"), concurrency=CALLS_AT_ONCE
)
# With no service, fulfillment still confirms holds and issues vouchers and grants.
FULFILLMENT = Service("Fulfillment", concurrency=CALLS_AT_ONCE)
SUPPLIER = Service(
    "Supplier",
    configured=partial(services.configured, "supplier"),
    remembers_keys_for=timedelta.max,
    concurrency=CALLS_AT_ONCE,
)
