"""`make test`: the quick tests, on SQLite. Arguments go to pytest.

Slow tests are left out, unless an argument names a file or a folder. With FULL=1, every test runs,
on SQLite and on a throw-away PostgreSQL, and a test that cannot run is a failure. To save time,
those marked `portable` then run on PostgreSQL alone, unless an argument names them.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.servers import postgres

NO_TESTS = 5  # pytest's exit code when the arguments select nothing for this database.
# Without cached bytecode, each process that a test starts would compile Django again.
NOT_INHERITED = ("TEST_DATABASE_URL", "PYTHONDONTWRITEBYTECODE")


def pytest(markers, output=None, **env):
    workers = ["-n", "logical", "--maxprocesses", "4", "--dist", "worksteal"]
    command = [sys.executable, "-m", "pytest", "-q", "-rsfE", *workers, "-m", markers]
    inherited = {name: value for name, value in os.environ.items() if name not in NOT_INHERITED}
    return subprocess.Popen(
        [*command, *sys.argv[1:]], env=inherited | env, stdout=output, stderr=output
    )


def run_on_both():
    """Each database's exit code. PostgreSQL's output is kept until SQLite's has ended."""
    if not postgres.binaries():
        sys.exit("FULL=1 needs PostgreSQL, and no initdb was found. `.ci/run` installs it.")
    with (
        postgres.Server() as server,
        tempfile.TemporaryFile("w+") as kept,
        pytest("not sqlite", kept, TEST_DATABASE_URL=server.url()) as second,
    ):
        print("Testing on SQLite", flush=True)
        once = "" if any(map(names_tests, sys.argv[1:])) else " and not portable"
        codes = {"SQLite": pytest(f"not postgresql{once}").wait()}
        print("\nTesting on PostgreSQL", flush=True)
        codes["PostgreSQL"] = second.wait()
        kept.seek(0)
        print(kept.read(), end="")
    return codes


def names_tests(argument):
    return Path(argument.partition("::")[0]).resolve().is_relative_to(Path("tests").resolve())


def main():
    if os.environ.get("FULL") == "1":
        codes, left_out = run_on_both(), None
    elif any(map(names_tests, sys.argv[1:])):
        codes, left_out = {"SQLite": pytest("not postgresql").wait()}, "PostgreSQL"
    else:
        codes = {"SQLite": pytest("not postgresql and not slow").wait()}
        left_out = "the slow tests and PostgreSQL"

    print()
    for database, code in codes.items():
        print(f"{database}: { {0: 'passed', NO_TESTS: 'no test selected'}.get(code, 'FAILED') }")
    if left_out:
        print(f"Left out {left_out}. To run everything: FULL=1 make test")
    return 0 if set(codes.values()) - {NO_TESTS} == {0} else 1


if __name__ == "__main__":
    sys.exit(main())
