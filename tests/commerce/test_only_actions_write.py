"""Commerce's entry points change state only by calling `commerce.actions`.

The test reads the source, so it goes by names: change a dictionary with `|=`, not `update`.
"""

import ast
from pathlib import Path

import pytest

import commerce

ROOT = Path(commerce.__file__).parent
FOLDERS = ["remote", "passes", "operating", "views", "api"]

ORM_WRITES = {"save", "create", "update", "delete", "get_or_create", "update_or_create"}
BULK_WRITES = {"bulk_create", "bulk_update"}
TOOLKIT_WRITERS = {
    *("events", "exceptions", "save_new"),
    *("changed", "update", "updated", "insert", "insert_from", "insert_rows"),
    *("assign", "insert_all", "update_all"),
}
# `idempotency.py` stores the HTTP answer to a request, around the action that the request calls.
ALLOWED = {"api/idempotency.py": ["entry.save"]}


def writes(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Attribute(attr=name)) if name in ORM_WRITES | BULK_WRITES:
                found.append(ast.unparse(node.func))
            case ast.ImportFrom(module=str(module)) if module.startswith("sweeps"):
                found += [each.name for each in node.names if each.name in TOOLKIT_WRITERS]
    return found


def test_no_entry_point_writes_by_itself():
    found = {}
    for folder in FOLDERS:
        paths = list((ROOT / folder).rglob("*.py"))
        assert paths, f"commerce/{folder} has moved."
        for path in paths:
            if own_writes := writes(path.read_text()):
                found[path.relative_to(ROOT).as_posix()] = own_writes
    assert found == ALLOWED


@pytest.mark.parametrize(
    "source",
    [
        "payment.row.update(cancelling=True)",
        "cursor.save()",
        "keys.delete()",
        "Notice.objects.get_or_create(event_id=1)",
        "Hold.objects.bulk_create(holds)",
        "from sweeps.toolkit.actions import coordination, events",
        "from sweeps.toolkit.actions import exceptions as reports",
        "from sweeps.toolkit.db import updated",
    ],
)
def test_each_way_of_writing_is_noticed(source):
    assert writes(source)
