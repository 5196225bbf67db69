"""The `queries` sweep. The engine imports each app's `passes.py` when Django starts."""

from datetime import timedelta

from django.db.models import Q, QuerySet

from queries import actions
from queries.models import Generation
from sweeps import Action, Context, Due, Sweep, register
from sweeps.toolkit.actions import offer

WORKER_DEADLINE = timedelta(minutes=5)
MARGIN = timedelta(minutes=1)  # Lets a worker that times out report the failure itself.
RETENTION = timedelta(days=30)

# How the console names, searches and links a generation, and which buttons its page has.
register(
    Generation,
    ref="ref",
    search=["request"],
    page="queries:generations",
    actions={"Request again": Action(actions.request_again, when=actions.REPEATABLE)},
    confidential=True,
)
offer("generation", "requested", "succeeded", "failed", "abandoned")  # As webhook events.

queries = Sweep("queries", every=timedelta(minutes=5))


@queries.bulk(
    Due(
        Generation,
        at="created_at",
        after=WORKER_DEADLINE + MARGIN,
        when={"It is still working": Q(status=Generation.Status.WORKING)},
    )
)
def fail_abandoned_generations(generations: QuerySet[Generation], context: Context) -> None:
    """Fail generations whose worker has not answered in time."""
    actions.abandon_generations(generations, context)


@queries.bulk(Due(Generation, at="created_at", after=RETENTION))
def delete_old_generations(generations: QuerySet[Generation], context: Context) -> None:
    """Delete old generations, whatever their status, including their confidential text."""
    actions.delete_generations(generations, context)
