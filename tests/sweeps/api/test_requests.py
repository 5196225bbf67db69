"""What every operation shares: limits, errors, lists and times."""

import re

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from sweeps.models import Workspace
from sweeps.text import secrets
from tests.support.api import new_order, refused
from tests.support.product import load
from tests.support.records.commerce import cart, counters, grant, item, order, payment, stock


def nested(depth):
    return {"more": nested(depth - 1)} if depth else 1


def test_what_is_past_a_limit_or_not_json_is_refused_with_its_cause(shop):
    bodies = {
        "over the limit of 2,000,000 bytes": new_order(metadata={"text": "x" * 2_000_000}),
        "lines: should have at most 1000 items": new_order(lines=[item()] * 1001),
        "ref: should have at most 200 characters": new_order("x" * 201),
        "customer: should have at most 2000 characters": new_order(customer="x" * 2001),
        "metadata: is nested more than 32 levels deep": new_order(metadata=nested(33)),
        "nested too deeply": "[" * 500_000,
        "customer: contains a NUL": new_order(customer="a\0b"),
        "Did you mean 'pay_by'?": new_order(payby="2030-01-01"),
        "workspace: must be 'acme' here": new_order(workspace="bolt"),
        "ref: is given twice": '{"ref": "a", "ref": "b"}',
        "NaN is not a number": '{"total": NaN}',
        "not UTF-8": b'{"ref": "\xff"}',
        "a JSON object is required": b"",
    }
    for cause, body in bodies.items():
        problem = refused(shop.send("/orders", body))
        assert (problem["status"] in (400, 413, 422), cause in problem["detail"]) == (True, True), (
            problem
        )
    assert counters() == (10, 0)


def test_the_largest_cart_and_order_take_hardly_more_statements_than_the_smallest(api):
    load(*(stock(f"S{number}") for number in range(1000)))
    statements = []
    for size in (1, 1000):
        with CaptureQueriesContext(connection) as queries:
            api.cart(*(item(f"S{number}") for number in range(size)), ref=f"c{size}")
            assert len(api.order(f"o{size}", cart=f"c{size}", metadata=nested(32))["lines"]) == size
        statements.append(len(queries))
    assert statements[1] < statements[0] + 50  # SQLite takes its rows in batches.


def test_a_wrong_address_or_method_is_a_problem_too(api):
    assert "Leave out the last slash" in refused(api.get("/orders/"))["detail"]
    assert {refused(api.get(path))["status"] for path in ("/order", "/orders/a%00b")} == {404}
    wrong = api.client.delete("/api/v1/orders")
    assert (refused(wrong)["status"], wrong["Allow"]) == (405, "GET, POST")
    assert "Did you mean 'status'?" in refused(api.get("/orders", staus="void"))["detail"]


def test_a_database_that_is_down_is_a_503_that_says_when_to_retry(api):
    def down(*_):
        raise OperationalError("connection refused")

    with connection.execute_wrapper(
        lambda run, sql, *rest: down() if "token" in sql else run(sql, *rest)
    ):
        answer = api.get("/orders")
    assert (refused(answer)["code"], answer["Retry-After"]) == ("unavailable", "5")


@pytest.mark.parametrize(("sort", "seen"), [("oldest", "0123456"), ("newest", "43210")])
def test_a_list_gives_each_record_once_while_others_arrive(api, sort, seen):
    load(*(grant(str(number)) for number in range(5)))
    refs, query = [], {}
    for arrival in ("5", "6", "6", "6"):
        page = api.read("/grants", limit=2, sort=sort, **query)
        refs += [each["ref"] for each in page["data"]]
        if not (cursor := page["next_cursor"]):
            break
        query = {"cursor": cursor}
        load(grant(arrival))
    assert "".join(refs) == seen


def test_a_time_without_an_offset_is_in_the_workspaces_zone(api):
    Workspace.objects.update(time_zone="Europe/Berlin")
    made = api.post("/grants", ref="g1", holder="Ada", valid_until="2030-07-01")
    assert made["valid_until"] == "2030-07-01T22:00:00Z"


def test_a_line_of_an_import_file_is_a_body(api):
    lines = {
        "/stock": stock(),
        "/carts": cart(),
        "/orders": order(payments=[payment()]),
        "/grants": grant(),
    }
    assert [api.post(path, **line)["type"] for path, line in lines.items()] == [
        line["type"] for line in lines.values()
    ]


def test_what_an_operation_does_not_take_is_refused_and_not_ignored(shop):
    shop.cart()
    answers = {
        "takes no query parameters": shop.send("/carts/c1/abandon?dry_run=1"),
        "takes no body": shop.send("/carts/c1/abandon", {"when": "later"}),
        "no operation 'cancel'": shop.send("/carts/c1/cancel"),
        "more than once": shop.get("/carts", status=["open", "ordered"]),
        "too many parts": shop.get("/carts", **{f"a{n}": "" for n in range(1001)}),
        "Set SWEEPCONSOLE_URL": shop.client.get("/api/v1/", headers={"Host": "other.test"}),
    }
    assert [cause for cause, each in answers.items() if cause not in refused(each)["detail"]] == []
    assert counters() == (10, 1)


def test_a_ref_that_holds_a_concealed_word_is_found(api, monkeypatch):
    monkeypatch.setattr(secrets, "_known", {"sandbox"})
    assert api.post("/grants", ref="sandbox-1", holder="Ada") == api.read("/grants/sandbox-1")


def test_every_example_in_the_reference_is_valid_and_those_that_create_work(api):
    described = api.read("/openapi.json")
    for path, operations in described["paths"].items():
        if body := operations.get("post", {}).get("requestBody"):
            name = re.search(r"schemas/(\w+)", str(body))[1]
            [example] = described["components"]["schemas"][name]["examples"]
            answer = api.send(re.sub(r"{\w+}", "1", path.removeprefix("/api/v1")), example)
            assert answer.status_code in ([404] if "{" in path else [200, 201]), answer.text
