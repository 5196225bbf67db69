"""For actions: write events and exceptions, offer webhooks, and ask things of a pass."""

from sweeps.actions import connections
from sweeps.http import targets
from sweeps.journal import events, exceptions, owners
from sweeps.journal.causes import having, unattended
from sweeps.journal.outbox import offer
from sweeps.scheduling import coordination, routing
