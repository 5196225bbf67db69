"""Compare a provider's export with our payments. No payment, refund or order is changed."""

from commerce.actions.reconciling.differences import compare_again
from commerce.actions.reconciling.runs import reconcile

__all__ = ["compare_again", "reconcile"]
