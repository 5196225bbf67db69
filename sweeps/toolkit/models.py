"""For a domain's models, and for queries on workspaces, events and exceptions."""

from sweeps.models import Cause, Event, Membership, Severity, SweepException, Workspace
from sweeps.models.exceptions import SweepExceptionQuerySet
from sweeps.models.owned import NAME_LENGTH, Owned, one_of, save_new, unique_ref
from sweeps.models.workspaces import known_zones, validate_time_zone
