"""Declare which records are due and what to do to them; the engine does the rest."""

from sweeps.declare.actions import Action
from sweeps.declare.context import Context
from sweeps.declare.due import Due
from sweeps.declare.passes import Sweep
from sweeps.declare.registry import register
from sweeps.declare.services import Call, Service
from sweeps.outcomes import GiveUp, Later, Refused, Unavailable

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
