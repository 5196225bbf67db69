from datetime import timedelta

from django.db.models import Q
from django_q.models import Task

from sweeps import Due
from sweeps.runner import CLUSTER

OLD_TASKS = Due(
    Task, at="stopped", after=timedelta(days=30), when={"Our cluster ran it": Q(cluster=CLUSTER)}
)
