import os

from hypothesis import HealthCheck, settings


def seeded(examples):
    """The same examples in every run. `EXAMPLES_TIMES=100` searches a hundred times as far."""
    return settings(
        max_examples=examples * int(os.environ.get("EXAMPLES_TIMES", 1)),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
