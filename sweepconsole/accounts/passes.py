from django.contrib.sessions.models import Session

from sweeps import Due
from sweeps.declare.pruning import prune
from sweeps.passes.housekeeping import housekeeping

prune(
    housekeeping,
    "prune_sessions",
    "Delete sign-in sessions that have expired.",
    Due(Session, at="expire_date"),
)
