import os
import shutil
import sys
from pathlib import Path


def promtool():
    """On the PATH, or in the virtual environment, where CI puts it."""
    folders = [str(Path(sys.executable).parent), os.environ["PATH"]]
    return shutil.which("promtool", path=os.pathsep.join(folders))
