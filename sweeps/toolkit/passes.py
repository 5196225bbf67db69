"""For a domain's rules, passes and system checks, beyond the public names in `sweeps`."""

from sweeps.checks import CHECKS_TAG
from sweeps.declare.due import AsOf, Condition
from sweeps.declare.passes import Options
from sweeps.declare.pruning import prune
from sweeps.declare.services import Answered, Binding, ConnectedService, Outcome
from sweeps.monitoring import reach
from sweeps.passes.deliveries import deliveries
from sweeps.passes.housekeeping import housekeeping
