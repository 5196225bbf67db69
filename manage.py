#!/usr/bin/env python3
"""Run a Sweep Console command with this checkout's virtual environment and data folder."""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
VENV = CHECKOUT / ".venv"

if __name__ == "__main__":
    if sys.prefix == sys.base_prefix and (python := VENV / "bin" / "python").exists():
        os.execv(python, [str(python), *sys.argv])
    os.environ.setdefault("SWEEPCONSOLE_HOME", str(CHECKOUT / ".data"))
    try:
        from sweepconsole.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"{error.name} is not installed. Run `make install` first.")
    main()
