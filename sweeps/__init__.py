"""Declare which records are due and what to do to them; the engine does the rest."""

from sweeps.context import Context
from sweeps.declarations import Sweep
from sweeps.due import Due
from sweeps.outcomes import GiveUp, Later, Refused, Unavailable
from sweeps.registry import Action, register
from sweeps.services import Call, Service

__all__ = [
    "Action",
    "Call",
    "Context",
    "Due",
    "GiveUp",
    "Later",
    "Refused",
    "Service",
    "Sweep",
    "Unavailable",
    "register",
]
