"""For queries and actions: row locks, set-based writes, and the scope of a transaction."""

from sweeps.db import scope
from sweeps.db.sql import *  # noqa: F403  That package lists what it offers.
