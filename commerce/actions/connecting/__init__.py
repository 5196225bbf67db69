"""Add, change and remove a workspace's connections. No record changes its account by accident."""

from commerce.actions.connecting.changes import Limits, change, connect, test
from commerce.actions.connecting.takeover import left_with_default, take_over

__all__ = ["Limits", "change", "connect", "left_with_default", "take_over", "test"]
