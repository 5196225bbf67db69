"""For calls to outside services. It imports no models, but httpx, which is slow to load."""

from sweeps.http.transport import Reply, Transport
