"""Settings for the task baseline: django-q2 on its ORM broker, tuned for many short tasks."""

import os

from sweepconsole.settings import *  # noqa: F403
from sweepconsole.settings import DATABASES, Q_CLUSTER

Q_CLUSTER = {
    "name": Q_CLUSTER["name"],  # It signs the tasks.
    "cluster_name": "baseline",
    "orm": "default",
    "workers": os.cpu_count(),
    "bulk": 50,
    "queue_limit": 100,
    "poll": 0.02,
    "guard_cycle": 0.1,
    "recycle": 1_000_000,
    "save_limit": -1,
    "scheduler": False,
    "timeout": 300,
    "retry": 600,
    "log_level": "WARNING",
}
DATABASES["default"]["CONN_HEALTH_CHECKS"] = False
