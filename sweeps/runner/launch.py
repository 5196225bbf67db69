"""The cluster's process, as the supervisor starts it: `python -m sweeps.runner.launch FD N`.

django-q2 reads its settings once, on import, so they are put in place before Django is set up.
"""

import os
import sys
from importlib import import_module

import django
from django.conf import settings

from sweeps.runner import OPTIONS
from sweeps.startup import exempt_from_gc

if __name__ == "__main__":
    pulse, workers = map(int, sys.argv[1:])
    # The project's name signs the tasks, so it has to match the supervisor's. Its cache takes the
    # cluster's statistics, which are written too often for a default cache in the database.
    project = getattr(settings, "Q_CLUSTER", {})
    kept = {option: project.get(option, "default") for option in ("name", "cache")}
    settings.Q_CLUSTER = OPTIONS | kept | {"workers": workers}
    os.environ.pop("Q_CLUSTER_NAME", None)  # It would make this one of the host's clusters.
    with exempt_from_gc():
        django.setup()
        # These import models, which needs Django to be set up.
        cluster = import_module("sweeps.runner.cluster")
        preflight = import_module("sweeps.engine.preflight")
        preflight.migrations_on_disk()  # Read once, before the workers fork.
    cluster.serve(pulse)
