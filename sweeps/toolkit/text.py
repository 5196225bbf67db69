"""For wording, escaping, times, amounts, links and secrets. It imports no models."""

from sweeps.monitoring.config import public_url
from sweeps.text import money
from sweeps.text.escaping import CONTROLS, storable
from sweeps.text.secrets import conceal, conceal_stored
from sweeps.text.times import EARLIEST, LATEST, format_period, parse_time
from sweeps.text.wording import counted, few, relative, unknown
