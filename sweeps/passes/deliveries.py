"""The sweep that sends alerts and webhooks. Other apps add what they send, such as mail."""

from datetime import timedelta

from sweeps import Sweep
from sweeps.monitoring.alerts import destinations, incidents
from sweeps.monitoring.alerts import sending as alerts
from sweeps.passes import credentials
from sweeps.webhooks import endpoints, sending

deliveries = Sweep("deliveries", every=timedelta(minutes=1))
deliveries.watch(credentials.LOST_ENDPOINTS, kind=credentials.KEY_LOST, severity="error")(
    credentials.watch_endpoint_keys
)
deliveries.watch(credentials.LOST_DESTINATIONS, kind=credentials.KEY_LOST, severity="error")(
    credentials.watch_destination_keys
)
deliveries.watch(credentials.EXPIRING_TOKENS, kind="token_expiring")(
    credentials.watch_expiring_tokens
)
deliveries.watch(credentials.EXPIRED_TOKENS, kind="token_expired", severity="error")(
    credentials.watch_expired_tokens
)
deliveries.each(destinations.GONE, audit=False)(destinations.forget_destinations)
deliveries.each(incidents.CHANGED, audit=False)(incidents.update_incidents)
deliveries.each(incidents.UNANNOUNCED, limit=20, audit=False)(incidents.open_incidents)
deliveries.remote(alerts.WAITING, service=alerts.SERVICE, audit=False)(alerts.send_alerts)
deliveries.remote(sending.WAITING, service=endpoints.SERVICE, audit=False)(sending.send_webhooks)
