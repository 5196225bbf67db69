"""Changing the key that encrypts credentials, and losing it."""

from pathlib import Path

import pytest
import standardwebhooks
from django.db import connection
from django.utils import timezone
from django_q.conf import Conf
from django_q.signing import SignedPackage

from sweepconsole import environment
from sweeps.actions import keys
from sweeps.db.encryption import Secret, current_key
from sweeps.models import Backoff, Destination, Endpoint, Runner, SweepException
from sweeps.monitoring import reach
from sweeps.runner import CLUSTER, broker
from tests.support.alerts import deliver, trouble
from tests.support.api import endpoint
from tests.support.product import in_thread, manage, told
from tests.support.records.tickets import kinds
from tests.support.webhooks import expire, states

SETTINGS = "/settings/workspaces/acme/"


@pytest.fixture
def use(settings, configure):
    """Restart with this key, and these fallbacks."""

    def restart(key, *fallbacks):
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = key, fallbacks

    configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    restart("the-first-key")
    return restart


@pytest.fixture
def hook(use, receiver, sign_in):
    """An endpoint with an old secret. Its workspace also has a destination."""
    made, admin = endpoint(f"http://{receiver.address}/hook", "grant.expired"), sign_in("admin")
    told(admin, f"{SETTINGS}endpoints/{made.pk}/new-secret/", {})
    add_destination(admin, receiver)
    return Endpoint.objects.get()


def add_destination(admin, receiver):
    form = {"name": "On call", "url": f"http://{receiver.address}/alerts"}
    assert admin.post(f"{SETTINGS}alerts/", form).status_code == 302


def signed_with(secret, receiver):
    [request] = (each[1:] for each in receiver.accepted if each[0] == "/hook")
    return standardwebhooks.Webhook(secret).verify(*request)["type"]


def test_after_a_rotation_no_workspace_needs_the_old_key(hook, use, receiver):
    secret, other = hook.secret.reveal(), endpoint("http://127.0.0.1/", workspace="bolt")
    use("the-second-key", "the-first-key")
    assert manage("rotate_key").out.startswith("Encrypted 6 credentials")
    assert manage("rotate_key").out.startswith("Encrypted 0 credentials")

    use("the-second-key")
    expire(), trouble(), deliver()
    assert (signed_with(secret, receiver), len(receiver.accepted)) == ("grant.expired", 2)
    assert Endpoint.objects.get(pk=other.pk).url.reveal() == "http://127.0.0.1/"
    assert len(Endpoint.objects.get(pk=hook.pk).overlapping_secrets(timezone.now())) == 1


def test_a_rotation_names_what_it_cannot_read_and_does_the_rest(hook, use):
    use("the-second-key")
    endpoint("http://127.0.0.1/", workspace="bolt")
    use("the-third-key", "the-second-key")
    ended = manage("rotate_key")
    assert (ended.code, ended.out) == (1, "Encrypted 2 credentials with the current key.\n")
    assert "No key here can read 4 credentials" in ended.error
    assert f"the signing secret of webhook endpoint {hook} in acme\n" in ended.error
    assert "the address of alert destination On call in acme\n" in ended.error
    assert Endpoint.objects.get(pk=hook.pk).secret == hook.secret


def test_a_rotation_waits_for_the_runners_to_have_the_new_key(hook, use):
    Runner("here:1", seen_at=timezone.now(), key_id=current_key().id).save()
    use("the-second-key", "the-first-key")
    assert "The runner here:1 has another SECRET_KEY" in manage("rotate_key").error
    assert Endpoint.objects.get().secret == hook.secret
    Runner.objects.update(key_id=current_key().id)
    assert manage("rotate_key").code == 0


def test_a_rotation_keeps_what_an_old_process_saves_meanwhile_and_says_so(hook, use, monkeypatch):
    edits = [Secret.of("http://127.0.0.1/edited")]

    def edit_after_the_fields_are_read():
        if edits:
            in_thread(lambda: Endpoint.objects.update(url=edits.pop()))()
        return []

    monkeypatch.setattr(keys, "_sources", [*keys._sources, edit_after_the_fields_are_read])
    use("the-second-key", "the-first-key")
    assert "still writes with an old key" in manage("rotate_key").error
    assert manage("rotate_key").out.startswith("Encrypted 1 credential ")
    use("the-second-key")
    assert Endpoint.objects.get().url.reveal() == "http://127.0.0.1/edited"


@pytest.mark.sqlite
@pytest.mark.usefixtures("opens_the_sqlite_file")
def test_a_rotation_leaves_nothing_in_the_files_that_the_old_key_opens(hook, use):
    def is_in_the_files():
        file = Path(connection.settings_dict["NAME"])
        content = b"".join(each.read_bytes() for each in file.parent.glob(f"{file.name}*"))
        return hook.secret.ciphertext.encode() in content

    use("the-second-key", "the-first-key")
    assert (is_in_the_files(), manage("rotate_key").code, is_in_the_files()) == (True, 0, False)


@pytest.mark.sqlite
def test_a_task_that_was_queued_under_the_old_key_still_runs(use, monkeypatch):
    monkeypatch.setattr(broker.SweepBroker.pinging, "due", lambda: False)
    monkeypatch.setattr(Conf, "SECRET_KEY", "the-first-key")
    broker.enqueue("run_sweep", "checkout")
    use("the-second-key", "the-first-key")
    monkeypatch.setattr(Conf, "SECRET_KEY", "the-second-key")
    [(_, payload)] = broker.SweepBroker(CLUSTER).dequeue()
    assert SignedPackage.loads(payload)["args"] == ("checkout",)


@pytest.mark.sqlite
def test_earlier_keys_come_from_the_variable_and_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEPCONSOLE_HOME", str(tmp_path))
    monkeypatch.setenv("SECRET_KEY_FALLBACKS", 'one, two words ,"with, comma",')
    first = environment.secret_key()
    (tmp_path / "secret_key").rename(tmp_path / "secret_key.old")
    assert environment.secret_key() != first
    assert environment.secret_key_fallbacks() == ["one", "two words", "with, comma", first]


def test_with_a_lost_key_everything_waits_and_says_why_until_it_is_back(
    hook, use, receiver, sign_in, travel, caplog
):
    secret = hook.secret.reveal()
    use("a-wrong-key")
    keys.check_at_start()
    assert "Cannot read 4 credentials" in caplog.text
    expire(), trouble(), deliver(), travel(days=40), deliver()
    assert (receiver.requests, states()) == ([], [("pending", 0)])
    assert kinds() == ["key_lost", "key_lost", "refund_due"]
    assert set(Backoff.objects.values_list("failures", flat=True)) == {0}

    admin, page = sign_in("admin"), f"{SETTINGS}endpoints/{hook.pk}/"
    lost = SweepException.objects.filter(kind="key_lost")
    pages = [page, f"{SETTINGS}endpoints/", f"{SETTINGS}alerts/"]
    pages += [each.get_absolute_url() for each in lost]
    assert [each for each in pages if "another" not in admin.get(each).text] == []
    for test in (f"{page}test/", f"{SETTINGS}alerts/{Destination.objects.get().pk}/test/"):
        assert "SECRET_KEY_FALLBACKS" in told(admin, test, {})
    others = ["/", "/stranded/", "/sweeps/deliveries/", hook.webhooks.get().get_absolute_url()]
    assert {admin.get(each, follow=True).status_code for each in others} == {200}
    access = admin.get("/").wsgi_request
    assert "refund_due" in {each.kind for each in reach.unheard(reach.Access.of(access))}

    use("a-wrong-key", "the-first-key")
    travel(minutes=1), deliver()
    assert (signed_with(secret, receiver), kinds()) == ("grant.expired", ["refund_due"])
    assert "Refund due in acme" in [each.get("title") for each in receiver.received]


def test_with_a_lost_key_the_credentials_can_be_entered_again(hook, use, receiver, sign_in, travel):
    use("a-new-key")
    expire(), trouble(), deliver()
    admin, page = sign_in("admin"), f"{SETTINGS}endpoints/{hook.pk}/"
    form = {"url": f"http://{receiver.address}/hook", "kinds": ["grant.expired"]}
    assert admin.post(page, form).status_code == 302
    assert "signs too" not in told(admin, f"{page}new-secret/", {})
    add_destination(admin, receiver)

    travel(minutes=1), deliver()
    assert signed_with(Endpoint.objects.get().secret.reveal(), receiver) == "grant.expired"
    assert "Refund due in acme" in [each.get("title") for each in receiver.received]
    assert (kinds(), Destination.objects.count()) == (["refund_due"], 1)
    assert manage("rotate_key").code == 0


def test_a_destinations_digest_needs_the_key_and_a_rotation_lets_no_duplicate_in(
    hook, use, receiver, sign_in
):
    first = Destination.objects.get()
    use("the-second-key", "the-first-key")
    admin, form = sign_in("admin"), {"name": "Again", "url": first.url.reveal()}
    assert "already, named On call" in admin.post(f"{SETTINGS}alerts/", form).text
    told(admin, f"{SETTINGS}alerts/{first.pk}/remove/", {})
    add_destination(admin, receiver)
    assert Destination.objects.get().digest != first.digest


@pytest.mark.sqlite
def test_plain_text_cannot_be_stored_and_a_secret_does_not_print(hook):
    with pytest.raises(TypeError, match=r"Endpoint\.url takes Secret\.of"):
        Endpoint.objects.update(url="https://shop.example/")
    assert (str(hook.secret), Secret(hook.secret.ciphertext[:-9]).is_lost) == ("Secret()", True)
