"""Replacing a secret, as a receiver with the Standard Webhooks library sees it."""

from itertools import count

import pytest
import standardwebhooks

from sweeps.models import Endpoint
from tests.support.product import told
from tests.support.webhooks import expire, send


@pytest.fixture
def replace(hook, sign_in):
    def click(**form):
        said = told(
            sign_in("admin"), f"/settings/workspaces/acme/endpoints/{hook.pk}/new-secret/", form
        )
        return Endpoint.objects.get().secret.reveal() if "has a new secret" in said else said

    return click


@pytest.fixture
def accepted_with(receiver):
    """Send a webhook, and return the secrets that verify it."""
    numbers = count()

    def verifies(secret):
        try:
            return standardwebhooks.Webhook(secret).verify(*receiver.requests[-1])
        except standardwebhooks.WebhookVerificationError:
            return False

    def check(*secrets):
        expire(f"g{next(numbers)}"), send()
        return [each for each in secrets if verifies(each)]

    return check


def test_the_old_secret_signs_too_for_a_day_even_if_replaced_again(
    hook, replace, accepted_with, travel, sign_in
):
    first, second = hook.secret.reveal(), replace()
    travel(hours=23)
    third = replace()
    assert accepted_with(first, second, third) == [first, second, third]
    page = (
        sign_in("admin")
        .post(f"/settings/workspaces/acme/endpoints/{hook.pk}/secret/", follow=True)
        .text
    )
    assert ("old signature" in page, first in page, third in page) == (True, False, True)
    travel(hours=1)
    assert accepted_with(first, second, third) == [second, third]
    travel(hours=23)
    assert accepted_with(first, second, third) == [third]


def test_old_secrets_are_bounded_and_can_be_ended_at_once(hook, replace, accepted_with):
    old = [hook.secret.reveal(), *(replace() for _ in range(5))]
    assert "5 old secrets are still in use" in replace()
    new = replace(at_once="on")
    assert accepted_with(*old, new) == [new]
