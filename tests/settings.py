"""The product's settings, plus the lab app, on a database that is the test process's own."""

import atexit
import os
import shutil
import tempfile

from sweepconsole import service_settings

for name in (
    "DATABASE_URL",
    "DATABASE_OWNER_URL",
    "SWEEPCONSOLE_URL",
    "SWEEPCONSOLE_RULES",
    "TRUSTED_PROXIES",
    "SECRET_KEY",
    "SECRET_KEY_FALLBACKS",
    "API_RATE_LIMIT",
    "METRICS_TOKEN",
    "LOG_FORMAT",
):
    os.environ.pop(name, None)  # Never the user's real database.
for name in [name for name in os.environ if name.startswith(service_settings.PREFIXES)]:
    del os.environ[name]  # Nor their real services.
if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = url
HOME = os.environ["SWEEPCONSOLE_HOME"] = tempfile.mkdtemp(prefix="sweepconsole-tests-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)

from tests.lab.settings import *  # noqa: E402, F403
from tests.lab.settings import DATABASES  # noqa: E402

# On SQLite a file, not memory, so that other threads and processes can share it.
DATABASES["default"]["TEST"] = {
    "NAME": f"test_{os.getpid()}" if url else DATABASES["default"]["NAME"]
}
if not url:
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    DATABASES["default"]["OPTIONS"]["cached_statements"] = 2000  # The sweeps alone overflow 128.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Or each test client would list every static file as it starts.
