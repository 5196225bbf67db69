"""The sweep that sends alerts and webhooks. Other apps add what they send, such as mail."""

from datetime import timedelta

from sweeps import Sweep
from sweeps.monitoring import alerts
from sweeps.webhooks import endpoints, sending

deliveries = Sweep("deliveries", every=timedelta(minutes=1))
deliveries.remote(alerts.UNSENT, service=alerts.ALERTS, limit=20, audit=False)(alerts.send_alerts)
deliveries.remote(sending.WAITING, service=endpoints.SERVICE, audit=False)(sending.send_webhooks)
