from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from sweeps.models import SweepException, Token
from tests.support.alerts import deliver
from tests.support.api import Api, refused
from tests.support.product import manage, told
from tests.support.records.tickets import kinds

PAGE = "/settings/workspaces/acme/tokens/"


def test_people_are_warned_of_a_token_in_use_and_then_it_is_refused(travel, sign_in):
    end = timezone.now() + timedelta(days=90)
    api, _unused = Api(expires_at=end), Api(expires_at=end)
    travel(days=75)
    assert api.read("/")["expires_at"].startswith(f"{end:%Y-%m-%dT%H:%M}")
    deliver()
    assert kinds() == []

    travel(days=2), deliver()
    warning = SweepException.objects.get()
    assert (warning.kind, warning.record_ref) == ("token_expiring", "shop")
    admin = sign_in("admin")
    assert f"expires at {end:%Y-%m-%d %H:%M} UTC" in admin.get(warning.get_absolute_url()).text
    assert ">Expiring<" in admin.get(PAGE).text.title()

    travel(days=13)
    problem = refused(api.get("/"))
    assert (problem["status"], problem["code"]) == (401, "token_expired")
    assert f"'shop' expired at {end:%Y-%m-%d}" in problem["detail"]
    deliver()
    assert (kinds(), "· refused <time" in admin.get(PAGE).text) == (["token_expired"], True)
    told(admin, f"{PAGE}{Token.objects.get(name='shop').pk}/revoke/", {}), deliver()
    assert kinds() == []


def test_a_short_lived_token_is_warned_of_only_near_its_end(travel):
    Api(expires_at=timezone.now() + timedelta(days=4)).read("/")
    travel(days=2), deliver()
    assert kinds() == []
    travel(days=1), deliver()
    assert kinds() == ["token_expiring"]


@pytest.mark.sqlite
def test_an_expiry_is_a_period_or_a_last_day_in_the_workspaces_zone(sign_in):
    manage("create_workspace", "acme", "--time-zone=Asia/Tokyo")
    admin, form = sign_in("admin"), {"name": "page", "access": "read"}
    assert "has passed" in admin.post(PAGE, form | {"expires": "2020-01-01"}).text
    assert "expires <time" in admin.post(PAGE, form | {"expires": "2099-12-31"}).text
    assert Token.objects.get().expires_at == datetime(2099, 12, 31, 15, tzinfo=UTC)

    assert manage("create_token", "acme", "--name=shell", "--expires=90 days").code == 0
    token = Token.objects.get(name="shell")
    assert token.expires_at - token.created_at == timedelta(days=90)
    assert manage("create_token", "acme", "--expires=99999999 weeks").code == 0
    wrong = {"90": "is not a time", "3 months": "days or weeks", "0 days": "has passed"}
    for text, why in wrong.items():
        ended = manage("create_token", "acme", f"--expires={text}")
        assert (ended.code, why in ended.error) == (2, True)
    assert Token.objects.count() == 3
