"""`.venv/bin/pytest tests/data/write_dump.py` writes this version's dump, for `test_upgrade`.

It is run by pytest for the sake of the fixtures, and only when it is named. Do so once for each
release, and leave the earlier dumps as they are.
"""

import os
import re
import socket
import sys
from pathlib import Path

from django.apps import apps
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from sweepconsole import __version__
from tests.data.dumps import Dump, contents
from tests.data.populated import SECRET_KEY, populate

UNUSED = {"axes_accessattemptexpiration", "axes_accessfailurelog", "axes_accesslog"}
UNUSED |= {"account_emailaddress", "account_emailconfirmation"}
UNUSED |= {"socialaccount_socialapp", "socialaccount_socialtoken"}


def test_this_versions_dump_is_written(sandbox, monkeypatch, settings, tmp_path):
    settings.SECRET_KEY = SECRET_KEY
    monkeypatch.setattr(socket, "gethostname", lambda: "example")
    populate(sandbox, tmp_path)
    tables = {table: rows for table, rows in contents(apps).items() if rows or table not in UNUSED}
    empty = [table for table, rows in tables.items() if not rows]
    assert not empty, f"Fill these in `populate`: {empty}"

    latest = [node for node in MigrationLoader(None).graph.leaf_nodes() if node[0] != "lab"]
    text = str(Dump(timezone.now(), latest, tables))
    text = text.replace(sandbox.url.removeprefix("http://"), "sandbox.example")
    for folder in sorted(filter(None, sys.path), key=len, reverse=True):  # In tracebacks.
        text = text.replace(f"{folder}/", "")
    assert (
        re.findall(rf'File \\"/[^"]*|127\.0\.0\.1:\d+|"{re.escape(os.uname().nodename)}[":]', text)
        == []
    )
    Path(__file__).with_name(f"{__version__}.jsonl").write_text(text, encoding="utf-8")
