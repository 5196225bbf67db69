"""The steps of commerce's remote passes: what to ask a service, and what to make of its answer.

Answers are checked in `call`, before they are stored, so a bad one changes nothing.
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
