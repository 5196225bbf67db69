"""A second database beside the test's own."""

import shutil
from contextlib import contextmanager
from uuid import uuid4

from django.contrib.contenttypes.models import ContentType
from django.db import connection


@contextmanager
def spare_database(file, copy_of=None):
    """A new database, which everything in this process uses until the block ends."""
    with new_database(file, copy_of) as name, switched_to(name):
        yield


@contextmanager
def new_database(file, copy_of=None):
    """Yields its name, which on SQLite is `file`. It is empty, or a copy of one not in use."""
    if connection.vendor == "sqlite":
        yield shutil.copy(copy_of, file) if copy_of else file
        return
    name = f"spare_{uuid4().hex}"
    connection.cursor().execute(f"CREATE DATABASE {name} TEMPLATE {copy_of or 'template1'}")
    try:
        yield name
    finally:
        connection.cursor().execute(f"DROP DATABASE {name}")


@contextmanager
def switched_to(name):
    usual = connection.settings_dict["NAME"]
    _switch(name)
    try:
        yield
    finally:
        _switch(usual)


def _switch(name):
    connection.close()
    connection.settings_dict["NAME"] = name
    ContentType.objects.clear_cache()
