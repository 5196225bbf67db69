import pytest

from tests.support.servers import mariadb, postgres
from tests.support.shops import Shop

# What a foreign server does cannot depend on our own database, so those tests run once.
POSTGRESQL = pytest.param("postgresql", marks=[pytest.mark.sqlite, pytest.mark.slow])
MYSQL = pytest.param("mysql", marks=[pytest.mark.sqlite, pytest.mark.slow])


@pytest.fixture(scope="session")
def postgresql_server():
    if not postgres.binaries():
        pytest.skip("Needs PostgreSQL's initdb.")
    with postgres.Server() as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    if not mariadb.program("mariadbd"):
        pytest.skip("Needs MariaDB's mariadbd.")
    with mariadb.Server() as server:
        yield server


def _shop(request, folder, kind):
    server = None if kind == "sqlite" else request.getfixturevalue(f"{kind}_server")
    made = Shop(folder, server, kind)
    request.addfinalizer(made.close)
    return made


@pytest.fixture
def shop(request, tmp_path):
    """In a SQLite file, unless the test's parameter names a server."""
    return _shop(request, tmp_path, getattr(request, "param", "sqlite"))


@pytest.fixture(params=[pytest.param("sqlite", marks=pytest.mark.sqlite), POSTGRESQL, MYSQL])
def any_shop(request, tmp_path):
    return _shop(request, tmp_path, request.param)


@pytest.fixture(params=[POSTGRESQL, MYSQL])
def server_shop(request, tmp_path):
    return _shop(request, tmp_path, request.param)
