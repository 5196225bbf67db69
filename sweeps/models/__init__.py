"""The engine's tables, and the base classes of the domains' models."""

from sweeps.models.alerts import Alert, Destination, Incident
from sweeps.models.breakers import Breaker, LaneBreaker
from sweeps.models.bulk import BulkAction, BulkItem
from sweeps.models.connections import Connection
from sweeps.models.credentials import Invitation, Token
from sweeps.models.events import Event
from sweeps.models.exceptions import Attempt, Cause, Severity, SweepException
from sweeps.models.progress import Backoff, Held, Operation, Release
from sweeps.models.runs import PassResult, Run, RunLock, Runner, RunRequest
from sweeps.models.settings import PassSetting, Schedule
from sweeps.models.totals import PassBacklog, PassTotal
from sweeps.models.webhooks import Endpoint, Webhook
from sweeps.models.workspaces import Membership, Workspace
