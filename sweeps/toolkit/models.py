"""For a domain's models, and for queries on workspaces, events and exceptions."""

from sweeps.db.encryption import Secret
from sweeps.models import Cause, Connection, Event, Membership, Severity, SweepException, Workspace
from sweeps.models.connections import connection_link
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.models.owned import NAME_LENGTH, Owned, one_of, save_new, unique_ref
from sweeps.models.workspaces import Scoped, known_zones, validate_time_zone
