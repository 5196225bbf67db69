import os
import socket

import pytest
import requests

from sweeps.monitoring.alerts.channels import posting


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Vendors' URLs name real hosts, which no test may so much as look up."""
    resolve, refused = socket.getaddrinfo, []

    def only_here(host, *more, **options):
        if host not in ("127.0.0.1", "localhost"):
            refused.append(host)
            raise socket.gaierror("Tests stay on loopback.")
        return resolve(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_here)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    yield
    assert refused == []


@pytest.fixture
def vendors(receiver, monkeypatch):
    """Send `https://HOST/PATH` to the receiver's `/HOST/PATH`, by our client or by Apprise's."""
    post, send = posting.post, requests.adapters.HTTPAdapter.send

    def here(url):
        return url.replace("https://", f"http://{receiver.address}/", 1)

    def send_here(adapter, request, **options):
        request.url = here(request.url)
        return send(adapter, request, **options)

    monkeypatch.setattr(posting, "post", lambda url, *more, **how: post(here(url), *more, **how))
    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_here)
    return receiver
