"""`make test`: the suite on SQLite, then on a throw-away PostgreSQL. Arguments go to pytest.

With NO_SKIPS=1, anything that cannot run is a failure.
"""

import os
import subprocess
import sys

from tests.support import browser, postgres

NO_TESTS = 5  # pytest's exit code when the arguments select nothing for this database.


def pytest(title, markers, **env):
    print(f"\nTesting on {title}", flush=True)
    # Several tests mostly wait for real processes, so more workers than cores pays.
    options = ["-q", "-rsfE", "-n", "4", "--dist", "worksteal", "-m", markers]
    inherited = {name: value for name, value in os.environ.items() if name != "TEST_DATABASE_URL"}
    command = [sys.executable, "-m", "pytest", *options, *sys.argv[1:]]
    return subprocess.run(command, env=inherited | env).returncode


def main():
    skipped = []
    codes = {"SQLite": pytest("SQLite", "not postgresql")}
    if postgres.binaries():
        with postgres.Server() as server:
            codes["PostgreSQL"] = pytest("PostgreSQL", "not sqlite", TEST_DATABASE_URL=server.url())
    else:
        skipped.append("PostgreSQL, with the race and row-level security tests: no initdb found.")
    if not browser.chromium():
        skipped.append("The browser tests: no Chromium on the PATH or in $CHROMIUM.")

    print()
    for database, code in codes.items():
        print(f"{database}: { {0: 'passed', NO_TESTS: 'no test selected'}.get(code, 'FAILED') }")
    print("\n".join(f"SKIPPED {what}" for what in skipped) or "Nothing was skipped.")
    passed = set(codes.values()) - {NO_TESTS} == {0}
    return 0 if passed and not (skipped and os.environ.get("NO_SKIPS")) else 1


if __name__ == "__main__":
    sys.exit(main())
