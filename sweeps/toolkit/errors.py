"""For saying what went wrong. It imports no models."""

from sweeps.db.encryption import KeyLost
from sweeps.outcomes import BadAnswer, CredentialRejected
from sweeps.problems import Invalid, Problem, Taken
from sweeps.text.errors import describe
