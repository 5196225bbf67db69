"""For saying what went wrong. It imports no models."""

from sweeps.outcomes import BadAnswer
from sweeps.problems import Invalid, Problem, Taken
from sweeps.text.errors import describe
