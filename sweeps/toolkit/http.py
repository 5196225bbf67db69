"""For calls to outside services, and links in messages. It imports no models."""

from sweeps.http.transport import Reply, Transport
from sweeps.monitoring.config import public_url
