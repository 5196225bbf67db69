"""Describe the engine's own models, so that events and exceptions can name their records."""

from django.contrib.auth import get_user_model
from django.db.models import Q, TextField, Value
from django.db.models.functions import Concat

from sweeps import Action, models, register
from sweeps.webhooks import endpoints

register(models.Workspace, ref="slug", workspace="slug")
register(models.Membership, ref=f"user__{get_user_model().USERNAME_FIELD}")
register(models.Schedule, ref="sweep")
register(models.PassSetting, ref="name")
register(models.Cause, ref="kind")
register(models.SweepException, ref=models.SweepException.NAME)
register(models.Connection, ref=Concat("service", Value(" at "), "label", output_field=TextField()))
register(models.Destination, ref="name")
register(models.Incident, ref="key")
register(models.Alert, ref="key")
register(models.Token, ref="name")
register(models.Invitation, ref="name")
register(
    models.Webhook,
    ref=Concat("event__kind", Value(" "), "event__record_ref", output_field=TextField()),
)
register(
    models.Endpoint,
    ref="host",
    actions={
        "Send its webhooks again": Action(
            endpoints.send_again,
            when=Q(enabled=True),
            retries=[endpoints.FAILING, endpoints.MISSED],
        )
    },
)
