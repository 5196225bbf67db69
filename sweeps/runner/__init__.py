"""A supervised django-q2 cluster that runs the sweeps. Nothing else imports django-q2.

The cluster looks for due sweeps twice a minute. A task that dies with its worker is not repeated,
so its sweep waits for the next interval.
"""

CLUSTER = "sweeps"

# These apply only to our cluster. A host project's other clusters keep their settings.
OPTIONS = {
    "cluster_name": CLUSTER,
    "orm": "default",
    "broker_class": "sweeps.runner.broker.SweepBroker",
    "catch_up": False,  # After downtime, one run per sweep.
    "timeout": 600,  # Only a backstop: a run stops on its own budget.
    "retry": 3600,
    "queue_limit": 1,
    "bulk": 1,
    "ack_failures": True,
    "max_attempts": 1,
    "save_limit": -1,  # Runs keep their own history.
    "poll": 0.25,
    "time_zone": "UTC",
}
