"""A second, empty database beside the test's own."""

from contextlib import contextmanager
from uuid import uuid4

from django.contrib.contenttypes.models import ContentType
from django.db import connection


@contextmanager
def spare_database(file):
    """Everything in this process uses it until the block ends. On SQLite it is `file`."""
    usual = connection.settings_dict["NAME"]
    if connection.vendor == "postgresql":
        name = f"spare_{uuid4().hex}"
        connection.cursor().execute(f"CREATE DATABASE {name}")
    else:
        name = file
    _switch(name)
    try:
        yield
    finally:
        _switch(usual)
        if connection.vendor == "postgresql":
            connection.cursor().execute(f"DROP DATABASE {name}")


def _switch(name):
    connection.close()
    connection.settings_dict["NAME"] = name
    ContentType.objects.clear_cache()
