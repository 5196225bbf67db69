"""`make test`: the suite on SQLite and on a throw-away PostgreSQL. Arguments go to pytest.

With NO_SKIPS=1, anything that cannot run is a failure.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack

from tests.support import browser, programs
from tests.support.servers import postgres

NO_TESTS = 5  # pytest's exit code when the arguments select nothing for this database.


def pytest(markers, output=None, **env):
    # Several tests mostly wait for real processes, so more workers than cores pays.
    options = ["-q", "-rsfE", "-n", "2", "--dist", "worksteal", "-m", markers]
    inherited = {name: value for name, value in os.environ.items() if name != "TEST_DATABASE_URL"}
    command = [sys.executable, "-m", "pytest", *options, *sys.argv[1:]]
    return subprocess.Popen(command, env=inherited | env, stdout=output, stderr=output)


def run_side_by_side():
    """Each database's exit code. PostgreSQL's output is kept until SQLite's has ended."""
    with ExitStack() as stack:
        second = None
        if postgres.binaries():
            server = stack.enter_context(postgres.Server())
            kept = stack.enter_context(tempfile.TemporaryFile("w+"))
            second = stack.enter_context(pytest("not sqlite", kept, TEST_DATABASE_URL=server.url()))
        print("Testing on SQLite", flush=True)
        codes = {"SQLite": pytest("not postgresql").wait()}
        if second:
            print("\nTesting on PostgreSQL", flush=True)
            codes["PostgreSQL"] = second.wait()
            kept.seek(0)
            print(kept.read(), end="")
    return codes


def main():
    codes, skipped = run_side_by_side(), []
    if "PostgreSQL" not in codes:
        skipped.append("PostgreSQL, with the race and row-level security tests: no initdb found.")
    if not browser.chromium():
        skipped.append("The browser tests: no Chromium on the PATH or in $CHROMIUM.")

    if not programs.promtool():
        skipped.append("The tests of the alert rules: no promtool on the PATH.")

    print()
    for database, code in codes.items():
        print(f"{database}: { {0: 'passed', NO_TESTS: 'no test selected'}.get(code, 'FAILED') }")
    print("\n".join(f"SKIPPED {what}" for what in skipped) or "Nothing was skipped.")
    passed = set(codes.values()) - {NO_TESTS} == {0}
    return 0 if passed and not (skipped and os.environ.get("NO_SKIPS")) else 1


if __name__ == "__main__":
    sys.exit(main())
