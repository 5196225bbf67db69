import io
import json
import sys
from contextlib import nullcontext
from functools import partial
from itertools import groupby

import openpyxl
import pytest
from django.db import connection
from django.utils import timezone

from commerce.models import Reconciliation, Stock
from sweepconsole.transfer import importer, mappings
from sweepconsole.transfer.mappings import Mapping
from sweepconsole.uploads import actions, limits, progress, working
from sweepconsole.uploads.models import Piece, Upload
from sweeps.models import Event, Membership, Runner, Workspace
from sweeps.runner import tasks
from tests.support.product import as_application, eventually, in_thread, load, told
from tests.support.records.commerce import order, payment, stock
from tests.support.uploads import STRIPE_HEADER, attached, send, work

STOCK = "sku,on_hand\nMUG,5\nCUP,7\n"
COUNTS = {"MUG": 5, "CUP": 7}


@pytest.fixture
def admin(sign_in):
    return sign_in("admin")


def counts():
    return dict(Stock.objects.values_list("sku", "on_hand"))


def preview(client, *arguments, **fields):
    response = send(client, *arguments, **fields)
    assert response.status_code == 302, response.context["form"].errors
    work()
    return response.url


def confirmed(client, *arguments, **fields):
    url = preview(client, *arguments, **fields)
    client.post(f"{url}confirm/")
    return url


def after_each_chunk(monkeypatch, function):
    load_chunk = importer._load
    monkeypatch.setattr(importer, "_load", lambda *given: (load_chunk(*given), function()))


def test_a_file_is_previewed_then_imported_once_and_the_audit_names_it(admin, monkeypatch):
    monkeypatch.setattr(actions, "PIECE", 7)
    url = preview(admin, "SKU,On hand\nMUG,5\nCUP,7\n,3\n", "shopify-inventory", name="<b>.csv")
    page = admin.get(url)
    assert (page.context["result"]["counts"], counts()) == ([["stock", 2, 0, 0]], {})
    assert "&lt;b&gt;.csv:4: the row has no SKU" in page.text
    assert "is live." in page.text

    for _ in range(2):
        admin.post(f"{url}confirm/"), admin.post(f"{url}confirm/")
        work()
    assert (counts(), Piece.objects.count()) == (COUNTS, 0)
    assert "The file is imported." in admin.get(url).text
    event = Event.objects.get(kind="file.imported")
    assert (event.actor, event.payload["file"]) == (admin.user.username, "<b>.csv")
    reasons = set(Event.objects.filter(actor="import").values_list("reason", flat=True))
    assert reasons == {f"From <b>.csv, imported by {admin.user.username}"}


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("sku", "on_hand"), *COUNTS.items()]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["xlsx", "json-lines", "own", "update", "decimal"])
def test_each_kind_of_file_imports(admin, kind):
    if kind == "xlsx":
        confirmed(admin, workbook(), name="stock.xlsx")
    elif kind == "json-lines":
        confirmed(admin, "\n".join(json.dumps(stock(*each)) for each in COUNTS.items()), kind)
    elif kind == "own":
        mapping = attached("m.toml", 'type = "stock"\n[columns]\nsku = "A"\non_hand = "B"')
        confirmed(admin, "A,B\nMUG,5\nCUP,7\n", kind, mapping_file=mapping)
    elif kind == "update":
        load(stock("MUG", 1))
        confirmed(admin, STOCK, update="on")
    else:
        confirmed(admin, "sku;on_hand\nMUG;5,000\nCUP;7,000\n", decimal="comma")
    work()
    assert counts() == COUNTS


def test_a_mapping_reaches_the_runner_unchanged():
    for each in mappings.built_in().values():
        assert Mapping.model_validate_json(each.model_dump_json()) == each


def test_errors_are_shown_with_their_places_and_the_file_cannot_be_imported(admin):
    url = confirmed(admin, "workspace,sku,on_hand\nacme,MUG,ma\0ny\nbolt,CUP,1\nacme,POT,1\n")
    work()
    page = admin.get(url).text
    assert "stock.csv:2: on_hand: " in page
    assert "stock.csv:3: workspace: must be" in page
    assert (counts(), Piece.objects.count(), Workspace.objects.count()) == ({}, 0, 1)


@pytest.mark.parametrize(
    ("mapping", "toml", "message"),
    [
        ("own", "", "Choose your mapping file."),
        ("own", "type = ", "m.toml is not valid TOML"),
        pytest.param("own", 'type = "stock"\n' + "[[rules]]\n" * 101, "rules: ", id="many rules"),
        pytest.param("own", f'type = "stock"\nconstants.sku = "{"x" * 501}"', "500", id="long"),
        ("stock", 'type = "stock"', "choose a mapping of your own"),
        ("sweepconsole/transfer/mappings/shopify-orders.toml", "", "Select a valid choice"),
        ("stripe-payments", "", "Select a valid choice"),
    ],
)
def test_a_bad_choice_of_mapping_is_refused_on_the_form(admin, mapping, toml, message):
    fields = {"mapping_file": attached("m.toml", toml)} if toml else {}
    assert message in send(admin, STOCK, mapping, **fields).text
    assert not Upload.objects.exists()


def test_too_large_a_file_is_refused_unread_and_so_is_one_too_many(admin, monkeypatch):
    response = admin.post("/uploads/import/acme/", CONTENT_LENGTH=str(2 * limits.LARGEST))
    assert (response.status_code, "at most 50 MB" in response.text) == (413, True)
    monkeypatch.setattr(actions, "MOST_UNFINISHED", 1)
    send(admin, STOCK)
    assert "uploads are unfinished" in send(admin, STOCK).text
    monkeypatch.setattr("sweepconsole.uploads.forms.LARGEST", 5)
    assert "An upload has at most" in send(admin, STOCK).text
    assert Upload.objects.count() == 1


@pytest.mark.parametrize("change", ["demoted", "deactivated", "deleted"])
def test_the_runner_checks_the_role_again(admin, change):
    confirmed(admin, STOCK)
    if change == "demoted":
        Membership.objects.update(role="operator")
    elif change == "deactivated":
        admin.user.is_active = False
        admin.user.save()
    else:
        admin.user.delete()
    work()
    assert "no longer has the role" in Upload.objects.get().result["errors"]["first"][0]
    assert (counts(), Piece.objects.count()) == ({}, 0)


def test_a_file_is_deleted_when_discarded_or_abandoned_even_while_observing(admin, travel):
    Workspace.objects.update(observing=True)
    first, _ = preview(admin, STOCK), preview(admin, STOCK)
    admin.post(f"{first}discard/")
    travel(hours=23)
    work()
    assert (Upload.objects.count(), Piece.objects.count()) == (1, 1)
    travel(hours=2)
    work()
    assert (Upload.objects.count(), Piece.objects.count()) == (0, 0)


def test_an_upload_that_no_runner_takes_says_so_and_fails_after_a_day(admin, travel):
    url = confirmed(admin, STOCK)
    pages = (url, "/uploads/import/acme/", "/uploads/compare/acme/")
    assert all('id="no-runner"' in admin.get(each).text for each in pages)
    Runner("up", seen_at=timezone.now()).save()
    assert not any('id="no-runner"' in admin.get(each).text for each in pages)

    travel(hours=25)
    work()
    assert "No runner finished" in Upload.objects.get().result["errors"]["first"][0]
    assert (counts(), Piece.objects.count()) == ({}, 0)


def test_an_import_says_when_it_differs_from_its_preview(admin):
    first, second = preview(admin, STOCK), preview(admin, STOCK)
    for url in (first, second):
        admin.post(f"{url}confirm/")
        work()
    assert 'id="previewed"' not in admin.get(first).text
    assert "stock: 2 created, 0 updated, 0 unchanged" in admin.get(second).text.lower()


def test_workspaces_take_turns_however_many_files_one_has_waiting(admin):
    load(stock("POT", 1, workspace="bolt"))
    Workspace.objects.get(slug="bolt").memberships.create(user=admin.user, role="admin")
    send(admin, STOCK), send(admin, STOCK)
    admin.post("/uploads/import/bolt/", {"file": attached("b.csv", STOCK), "mapping": "stock"})
    with as_application():
        tasks.run_job("uploads"), tasks.run_job("uploads")
    assert Upload.objects.waiting().get().workspace.slug == "acme"


def test_a_long_preview_sees_what_is_stored_and_keeps_no_writer_waiting(admin, monkeypatch):
    load(stock("MUG", 5))
    monkeypatch.setattr(importer, "CHUNK", 1)
    rename = partial(Workspace.objects.update, name="Renamed")
    after_each_chunk(monkeypatch, lambda: in_thread(rename)())
    preview(admin, STOCK)
    assert Upload.objects.get().result.get("counts") == [["stock", 1, 0, 1]]
    assert (counts(), Workspace.objects.get().name) == ({"MUG": 5}, "Renamed")


@pytest.mark.parametrize(("deaths", "status", "kept"), [(2, "done", COUNTS), (3, "failed", {})])
def test_an_import_whose_process_dies_keeps_nothing_and_is_begun_again(
    admin, monkeypatch, deaths, status, kept
):
    url = confirmed(admin, STOCK)
    with monkeypatch.context() as patch:
        after_each_chunk(patch, sys.exit)
        for _ in range(deaths):
            with pytest.raises(SystemExit):
                work()
    assert (counts(), "too late" in told(admin, f"{url}discard/", {})) == ({}, True)
    work()
    assert (Upload.objects.get().status, counts(), Piece.objects.count()) == (status, kept, 0)


def test_a_shutdown_rolls_back_and_costs_no_try(admin, monkeypatch):
    confirmed(admin, STOCK)
    loaded = []
    after_each_chunk(monkeypatch, lambda: loaded.append(1))
    with as_application():
        working.work(is_stopping=lambda: bool(loaded))
    assert (Upload.objects.get().tries, Upload.objects.get().status, counts()) == (0, "working", {})


def test_an_import_that_another_runner_has_ended_is_rolled_back(admin, monkeypatch):
    confirmed(admin, STOCK)
    copy = actions.copy
    ended = Upload.objects.all().update
    monkeypatch.setattr(actions, "copy", lambda *given: (copy(*given), ended(status="done")))
    work()
    assert (counts(), Upload.objects.get().status) == ({}, "done")


def test_a_crash_on_one_file_does_not_stop_the_next(admin, monkeypatch):
    send(admin, STOCK), send(admin, STOCK)
    divisors = iter([0, 1])
    after_each_chunk(monkeypatch, lambda: 1 / next(divisors))
    work()
    assert [each.status for each in Upload.objects.order_by("pk")] == ["failed", "ready"]


def test_the_page_shows_progress_from_inside_the_imports_transaction(admin, monkeypatch):
    url, seen = confirmed(admin, STOCK + "POT,1\n"), []
    monkeypatch.setattr(importer, "CHUNK", 1)
    monkeypatch.setattr(progress, "EVERY_SECONDS", 0.02)

    def watch():
        assert connection.in_atomic_block
        bar = f'max="3" value="{len(seen)}"' if seen else "3 read"
        seen.append(in_thread(lambda: eventually(lambda: bar in admin.get(url).text, 20))())

    after_each_chunk(monkeypatch, watch)
    with as_application():
        tasks.run_job("uploads")
    assert (seen, Upload.objects.get().status) == ([True] * 3, "done")


def test_progress_begins_before_the_first_record_and_never_returns_to_scanning(admin, monkeypatch):
    steps = []
    publish = nullcontext(lambda step, done, total: steps.append(step))
    monkeypatch.setattr(progress, "published", lambda upload: publish)
    preview(admin, STOCK)
    assert [step for step, _ in groupby(steps)] == ["Scanning", "Reading", "Importing"]


def test_an_operator_compares_an_export_from_the_money_page(sign_in):
    operator, viewer = sign_in("operator"), sign_in("viewer")
    for slug in ("seen", "unseen"):
        load(order(workspace=slug, lines=[], payments=[payment(provider_ref=f"ch_{slug}")]))
    Workspace.objects.get(slug="seen").memberships.create(user=operator.user, role="viewer")
    pages = (each.get("/money/?workspace=acme").text for each in (operator, viewer))
    assert ["/uploads/compare/acme/" in each for each in pages] == [True, False]

    row = "ch_{},2024-06-07 02:38:54,40.00,0.00,usd,true,,Paid,,,\n".format
    export = STRIPE_HEADER + row("seen") + row("unseen")
    how = {"mapping": "stripe-payments", "to": "compare", "name": "june.csv"}
    failed = preview(operator, export + "ch_3,never,1,0,usd,true,,Paid,,,\n", **how)
    assert "june.csv:4: created_at: " in operator.get(failed).text
    assert not Reconciliation.objects.exists()

    url = preview(operator, export, since="2024-06-01", until="2024-06-30", **how)
    report = Reconciliation.objects.get()
    assert report.get_absolute_url() in operator.get(url).text
    assert (report.name, report.actor, report.until.day) == ("june.csv", operator.user.username, 30)
    assert (report.count("elsewhere"), report.count("only_theirs")) == (2, 0)
    assert "unseen" not in operator.get(report.get_absolute_url()).text
    assert not Piece.objects.exists()


def test_the_pages_say_how_many_payments_were_not_judged_and_what_to_give(admin):
    disputed = payment(at="2024-06-07T02:38:54Z", dispute="open", dispute_at="2024-06-20T00:00:00Z")
    load(order(lines=[], payments=[disputed | {"provider_ref": "ch_1"}]))
    export = STRIPE_HEADER + "ch_1,2024-06-07 02:38:54,40.00,0.00,usd,true,,Paid,,,\n"
    url = preview(admin, export, "stripe-payments", to="compare")
    for page in map(admin.get, (url, Reconciliation.objects.get().get_absolute_url())):
        assert "1 payment could not be judged" in page.text
        assert "When it was taken" in page.text
        assert "notice good" not in page.text
    assert "1 not judged" in admin.get("/money/?workspace=acme").text

    url = preview(admin, export, "stripe-payments", to="compare", as_of="2024-07-01T00:00")
    page = admin.get(url).text
    assert ("with 1 difference" in page, "could not be judged" in page) == (True, False)
