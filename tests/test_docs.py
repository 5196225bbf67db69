"""The documentation's examples run, and its links lead somewhere."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from commerce.models import Order
from commerce.records import order_shapes
from sweepconsole.api import api
from sweepconsole.sandbox.books import Books
from sweepconsole.transfer import IMPORTABLE
from sweeps.api import errors
from sweeps.declare import registry
from sweeps.declare.passes import all_passes
from sweeps.journal import outbox
from sweeps.problems import Problem
from tests.lab.models import Ticket
from tests.support.product import import_bytes, load, manage, run
from tests.support.records.commerce import stock
from tests.support.records.tickets import open_exceptions, refs, tickets

DOCS = Path("docs")


def test_the_sample_file_imports_and_is_swept():
    assert manage("import_records", DOCS / "example.jsonl").code == 0
    done = {name: result.done for name, result in run().items() if result.done}
    assert done == {"abandon_expired_carts": 1, "void_elapsed_orders": 1, "expire_grants": 1}
    assert (Order.objects.get(ref="order-88").status, len(open_exceptions(kind="refund_due"))) == (
        "void",
        1,
    )


def test_the_sample_csv_imports():
    load(stock("TEAPOT"), stock("CUP"))
    sample = re.search(r"```csv\n(.*?)```", (DOCS / "csv.md").read_text(), re.S)[1]
    assert import_bytes(sample.encode(), "--type=order", "--workspace=acme").code == 0
    assert (Order.objects.get().lines.count(), Order.objects.get().payments.count()) == (2, 1)


def test_the_sample_pass_works(lab, monkeypatch):
    monkeypatch.setitem(registry.registered, Ticket, registry.registered[Ticket])
    source = re.search(r"```python\n(.*?)```", (DOCS / "passes.md").read_text(), re.S)[1]
    exec(source.replace("helpdesk.models", "tests.lab.models"), {})
    tickets(1, "silent", age=timedelta(days=8)), tickets(1, "recent")
    assert manage("sweep", "helpdesk").code == 0
    assert refs("closed") == {"silent0"}


def test_every_pass_is_documented():
    text = (DOCS / "sweeps.md").read_text()
    assert [pass_.name for pass_ in all_passes() if f"`{pass_.name}`" not in text] == []


def test_every_route_action_and_field_is_documented():
    routes = [f"`/{path.split('/', 2)[2]}`" for path in Books().routes() if path.count("/") > 1]
    actions = [label for type_ in registry.registered.values() for label in type_.actions]
    shapes = [each for name, each in vars(order_shapes).items() if name.endswith("Record")]
    shapes += [each.shape for each in IMPORTABLE.values()]
    fields = [f"`{name}`" for shape in shapes for name in shape.model_fields]
    for page, names in {"services": routes, "operating": actions, "records": fields}.items():
        text = (DOCS / f"{page}.md").read_text()
        assert [name for name in names if name not in text] == []


def test_every_operation_error_and_event_is_documented():
    paths = api.get_openapi_schema(path_prefix="")["paths"]
    codes = {each.code for each in Problem.__subclasses__()} | set(errors.STATUSES)
    writes = [path for path, methods in paths.items() if "post" in methods]
    for page, names in {"api": [*writes, *codes], "webhooks": outbox.offered}.items():
        text = (DOCS / f"{page}.md").read_text()
        assert [name for name in names if f"`{name}`" not in text] == []


def test_links_lead_to_files_and_headings():
    for page in [Path("README.md"), Path("CHANGELOG.md"), *DOCS.glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[`,.]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.sqlite
def test_every_guarantee_names_tests_that_exist():
    named = re.findall(r"`([\w/]+/test_\w+)`", Path("docs/guarantees.md").read_text())
    assert named
    assert [name for name in named if not Path(f"tests/{name}.py").exists()] == []
