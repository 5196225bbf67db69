"""Describe the engine's own models, so that events and exceptions can name their records."""

from django.contrib.auth import get_user_model
from django.db.models import Q, TextField, Value
from django.db.models.functions import Concat

from sweeps import Action, register
from sweeps.models import (
    Cause,
    Endpoint,
    Invitation,
    Membership,
    PassSetting,
    Schedule,
    SweepException,
    Token,
    Webhook,
    Workspace,
)
from sweeps.webhooks import endpoints

register(Workspace, ref="slug", workspace="slug")
register(Membership, ref=f"user__{get_user_model().USERNAME_FIELD}")
register(Schedule, ref="sweep")
register(PassSetting, ref="name")
register(Cause, ref="kind")
register(SweepException, ref=SweepException.NAME)
register(Token, ref="name")
register(Invitation, ref="name")
register(
    Webhook, ref=Concat("event__kind", Value(" "), "event__record_ref", output_field=TextField())
)
register(
    Endpoint,
    ref="host",
    actions={
        "Send its webhooks again": Action(
            endpoints.send_again,
            when=Q(enabled=True),
            retries=[endpoints.FAILING, endpoints.MISSED],
        )
    },
)
