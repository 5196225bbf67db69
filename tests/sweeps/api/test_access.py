import re

from django.forms import model_to_dict

from sweeps.models import Event, Token, Workspace
from tests.support.api import Api, new_order, refused
from tests.support.product import ApplicationClient, export, manage
from tests.support.records.commerce import item
from tests.support.records.seeded import BODIES, seed
from tests.support.routes import OPERATIONS, aimed


def call(client, method, path):
    """With a valid body, and aimed at a record that `seed` has made."""
    url = aimed(path)
    return client.get(url) if method == "get" else client.send(url, BODIES.get(path))


def state():
    return export(), Event.objects.count()


def test_without_a_live_token_every_address_answers_401(api, sign_in):
    seed(api)
    Token.objects.update(revoked_at="2020-01-01T00:00Z")
    before, revoked = state(), api.client
    for api.client in (revoked, ApplicationClient(), sign_in()):
        answers = [call(api, *each) for each in (*OPERATIONS, ("get", "/nowhere"))]
        assert {(refused(each)["status"], each["WWW-Authenticate"]) for each in answers} == {
            (401, "Bearer")
        }
    assert state() == before


def test_a_read_token_reads_everything_and_changes_nothing(api):
    seed(api)
    reader = Api(can_write=False)
    before = state()
    answers = {(method, call(reader, method, path).status_code) for method, path in OPERATIONS}
    assert (answers, state()) == ({("get", 200), ("post", 403)}, before)


def test_a_token_sees_and_changes_nothing_of_another_workspace(api, sign_in):
    seed(api)
    outsider = Api("bolt")
    outsider.client.cookies = sign_in().cookies  # Not even beside a superuser's session.
    before = state()
    for method, path in OPERATIONS:
        if "{" in path:
            assert call(outsider, method, path).status_code == 404, path
        elif method == "get":
            assert not re.search("secret|acme", call(outsider, method, path).text), path
    assert outsider.refusal("/orders", **new_order(cart="secret")) == "not_found"
    guess = refused(outsider.send("/orders", new_order(lines=[item("secrets")])))
    assert (guess["detail"], state()) == (
        "lines[0].sku: Unknown SKU 'secrets'. There are none yet.",
        before,
    )


def test_the_description_and_its_docs_take_a_token_or_a_sign_in(api, sign_in):
    anonymous = ApplicationClient()
    for path in ("/api/v1/openapi.json", "/api/v1/docs"):
        codes = [
            client.get(path).status_code for client in (api.client, sign_in("viewer"), anonymous)
        ]
        assert codes == [200, 200, 401]
    browser = anonymous.get("/api/v1/docs", headers={"Accept": "text/html"})
    assert browser.url == "/accounts/login/?next=/api/v1/docs"


def test_the_commands_make_a_workspace_and_a_token_of_which_only_a_hash_is_kept(api):
    made = manage("create_workspace", "bolt", "--time-zone=Asia/Tokyo", "--observe")
    secret = manage("create_token", "bolt", "--write").out.strip()
    api.client = ApplicationClient(headers={"Authorization": f"bearer {secret}"})
    assert (made.code, *api.read("/").values()) == (
        0,
        "bolt",
        "Asia/Tokyo",
        True,
        "token-1",
        "write",
        None,
    )
    token = Token.objects.get(name="token-1")
    assert (secret[4:-4] in str(model_to_dict(token)), bool(token.last_used_at)) == (False, True)

    wrong = {
        "exists already": ("create_workspace", "bolt"),
        "slug: Enter a valid": ("create_workspace", "a b"),
        "Did you mean 'Asia/Tokyo'?": ("create_workspace", "nut", "--time-zone=tokyo"),
        "Did you mean 'bolt'?": ("create_token", "blot"),
        "named 'token-1' already": ("create_token", "bolt", "--name=token-1"),
    }
    assert [cause for cause, command in wrong.items() if cause not in manage(*command).error] == []
    assert (Workspace.objects.count(), Token.objects.count()) == (2, 2)
