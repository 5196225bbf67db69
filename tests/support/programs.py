import os
import shutil
import sys
from pathlib import Path


def promtool():
    return _find("promtool")


def alertmanager():
    return _find("prometheus-alertmanager")


def _find(name):
    """On the PATH, or in the virtual environment, where CI puts it."""
    folders = [str(Path(sys.executable).parent), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders))
