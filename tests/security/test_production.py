"""The documented production settings, in real processes, with the test as the proxy."""

import re
from pathlib import Path

import httpx
import psycopg
import pytest
from django.core import checks
from django.db import connection

from sweeps.tenancy import sealing
from tests.support.product import as_application, eventually
from tests.support.servers.postgres import APPLICATION, OWNER

pytestmark = pytest.mark.postgresql

PROXIED = {"Host": "sweeps.example.com", "X-Forwarded-Proto": "https"}
OFF = "Row-level security is off"


@pytest.fixture
def production(installation):
    documented = re.findall(r"^(\w+)='(.*)'$", Path("deploy/sweepconsole.env").read_text(), re.M)
    installation.env = dict(documented) | installation.env  # Only the database and folder are ours.
    installation.env["METRICS_TOKEN"] = "a-token-for-the-metrics"
    return installation


def test_the_deployment_checks_are_clean_with_none_silenced(production):
    ended = production.manage("check", "--deploy", "--fail-level=DEBUG")
    assert (ended.code, ended.out) == (0, "System check identified no issues (0 silenced).\n")


def test_pages_go_to_https_without_a_loop_and_programs_are_served_on_loopback(production):
    server = production.up(command="serve")
    [port] = {
        each.laddr.port
        for process in production.processes()
        for each in process.net_connections()
        if each.status == "LISTEN"
    }
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
        bearer = {"Authorization": "Bearer a-token-for-the-metrics"}
        direct = [client.get(path, headers=bearer) for path in ("/healthz", "/metrics", "/api/v1/")]
        assert [each.status_code for each in direct] == [200, 200, 401]

        page = client.get("/accounts/login/", headers=PROXIED)
        assert (page.status_code, "; Secure" in page.headers["Set-Cookie"]) == (200, True)
        assert page.headers["Strict-Transport-Security"].startswith("max-age=31536000")
        plain = client.get("/sweeps/", headers={"Host": "other.test", "X-Forwarded-Proto": "http"})
        assert plain.headers["Location"] == "https://sweeps.example.com/sweeps/"
        unsaid = client.get("/sweeps/", headers={"Host": "sweeps.example.com"})
        assert (unsaid.status_code, "must set X-Forwarded-Proto" in unsaid.text) == (400, True)

        token = page.cookies["csrftoken"]
        browser = {"Cookie": f"csrftoken={token}", "Origin": "https://sweeps.example.com"}
        client.post(
            "/accounts/login/",
            data={"username": "admin", "password": "wrong", "csrfmiddlewaretoken": token},
            headers=PROXIED | browser | {"X-Forwarded-For": "192.0.2.9, 192.0.2.1"},
        )
    assert 'ip_address: "192.0.2.1"' in server.output()
    assert OFF not in server.output()


@pytest.mark.parametrize("command", ["up --port=0", "serve --port=0", "runner"])
def test_starting_as_the_owner_warns(installation, command):
    url = installation.env["DATABASE_URL"]
    installation.env["DATABASE_URL"] = url.replace(APPLICATION, OWNER)
    process = installation.start(*command.split())
    eventually(lambda: OFF in process.output() or "Ctrl-C" in process.output())
    assert OFF in process.output()


def test_the_owner_is_warned_by_the_checks_and_on_the_settings_page(client, sign_in):
    def found():
        every = checks.run_checks(tags=["security"], include_deployment_checks=True)
        return [each.msg for each in every if each.id == "sweeps.W005"]

    [warning] = found()
    assert f"{OFF}, because the database role {OWNER} has the rights of the tables'" in warning
    with as_application():
        assert found() == []
    staff, administrator = sign_in("staff"), sign_in("admin")
    assert OFF not in staff.get("/settings/").text
    for person, is_told in ((staff, True), (administrator, False)):
        client.cookies = person.cookies  # This client stays the owner.
        assert (OFF in client.get("/settings/").text) == is_told


@pytest.mark.parametrize(("power", "said"), [("SUPERUSER", "superuser"), ("BYPASSRLS",) * 2])
def test_a_role_that_is_above_the_policies_is_warned(power, said):
    server = "host={HOST} port={PORT} dbname={NAME} user=postgres".format(
        **connection.settings_dict
    )
    role = f"{power.lower()}_{connection.settings_dict['NAME']}"
    with psycopg.connect(server, autocommit=True) as admin, connection.cursor() as cursor:
        admin.execute(f"CREATE ROLE {role} {power} ROLE {OWNER}")
        try:
            cursor.execute(f"SET ROLE {role}")
            assert re.match(f"{OFF}, because the database role {role} .*{said}", sealing.warning())
        finally:
            cursor.execute("RESET ROLE")
            admin.execute(f"DROP ROLE {role}")


def test_a_table_whose_security_was_disabled_is_named():
    connection.cursor().execute("ALTER TABLE lab_ticket DISABLE ROW LEVEL SECURITY")
    try:
        with as_application():
            assert "it was disabled on lab_ticket" in sealing.warning()
    finally:
        connection.cursor().execute("ALTER TABLE lab_ticket ENABLE ROW LEVEL SECURITY")
