import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import connection

from sweeps.models import Workspace
from sweeps.models.owned import Owned


@pytest.fixture(autouse=True)
def ids_from_one(database):
    """The benchmark's data refers to its rows by their place."""
    models = [Workspace, User, *(each for each in apps.get_models() if issubclass(each, Owned))]
    sequences = [{"table": each._meta.db_table, "column": "id"} for each in models]
    for statement in connection.ops.sequence_reset_by_name_sql(no_style(), sequences):
        connection.cursor().execute(statement)
