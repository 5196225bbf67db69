"""`sweeps` in somebody else's project, added exactly as the how-to says, from the wheel."""

import re
import shutil
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.installation import Installation
from tests.support.product import eventually
from tests.support.servers.postgres import free_port

pytestmark = pytest.mark.sqlite  # It brings its own database.

ARRANGE = """
from django.contrib.auth.models import Permission
from django.utils import timezone
from django_q.tasks import async_task, schedule

for email, verb in (("customer", ""), ("viewer", "view"), ("operator", "change")):
    reader = Reader.objects.create(email=email)
    reader.user_permissions.set(Permission.objects.filter(codename=f"{verb}_sweepexception"))
Loan.objects.create(title="Atlas", borrower=reader, due_at=timezone.now())
Loan.objects.create(title="Orphan", due_at=timezone.now())
async_task("math.floor", 1.5)
schedule("math.ceil", 1.5, name="theirs")
"""
THEIRS = """
print(list(OrmQ.objects.exclude(key="sweeps").values()), Task.objects.count())
from django_q.models import Schedule
print(list(Schedule.objects.filter(name="theirs").values()))
"""


@pytest.fixture
def host(tmp_path, site):
    shutil.copytree("tests/host", tmp_path, dirs_exist_ok=True)
    for name, code in re.findall(
        r"```python\n# (.*?)\n(.*?)```", Path("docs/hosting.md").read_text(), re.S
    ):
        with (tmp_path / name).open("a") as file:
            file.write(code)
    project = Installation(tmp_path, {"PYTHONPATH": str(site)}, [sys.executable, "manage.py"])
    assert project.manage("makemigrations", "library").error == ""
    yield project
    project.close()


def shell(host, code):
    ended = host.manage("shell", "--verbosity=0", "--command", code)
    assert ended.code == 0, ended.error
    return ended.out


def test_the_how_to_gives_the_command_the_runner_the_console_and_a_passing_test(host):
    assert "Ran 1 test" in (tested := host.manage("test")).error
    assert tested.code == host.manage("makemigrations", "--check").code == 0
    assert host.manage("migrate").code == 0
    shell(host, ARRANGE)
    theirs = shell(host, THEIRS)

    ended = host.manage("sweep", "library", "--json")
    [recall] = ended.records[0]["runs"][0]["passes"]
    assert (ended.code, recall["done"], recall["failed"]) == (1, 1, 1)

    address = f"127.0.0.1:{free_port()}"
    server = host.start("runserver", "--noreload", address)
    eventually(lambda: answers(address) or server.poll())

    def signed_in(email):
        client = httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60)
        client.get("/enter/", params={"as": email})
        return client

    def retry(client):
        token = client.cookies["csrftoken"]
        return client.post("/ops/exceptions/1/retry/", data={"csrfmiddlewaretoken": token})

    anonymous, customer, viewer, operator = map(signed_in, ("", "customer", "viewer", "operator"))
    assert anonymous.get("/ops/").headers["Location"] == "/enter/?next=/ops/"
    assert customer.get("/ops/sweeps/").status_code == 403
    for path in ("", "exceptions/", "exceptions/1/", "stranded/", "sweeps/", "search/"):
        assert {each.get(f"/ops/{path}").status_code for each in (viewer, operator)} == {200}
    assert viewer.get("/assets/sweeps/console.css").status_code == 200
    assert "Loan Orphan" in viewer.get("/ops/exceptions/").text
    viewer.cookies["csrftoken"] = operator.cookies["csrftoken"]  # None of its pages has a form.
    assert retry(viewer).status_code == 403

    shell(host, "Loan.objects.update(borrower=Reader.objects.first())")
    assert retry(operator).status_code == 302
    host.start("runner")
    eventually(lambda: "by operator: Repaired." in operator.get("/ops/exceptions/1/").text)
    eventually(lambda: anonymous.get("/ops/healthz/sweeps").status_code == 200)
    assert ("'host'" in theirs, shell(host, THEIRS)) == (True, theirs)


def answers(address):
    try:
        return httpx.get(f"http://{address}/ops/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False
