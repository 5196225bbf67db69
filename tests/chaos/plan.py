from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """One round. Times are in seconds."""

    faults: int
    seed: int
    pooled: bool  # Through PgBouncer.
    blackout: bool = False  # One of the faults stops both runners until sweeps are late.
    hurried: bool = False  # See `tampering.hurry`.
    without: str | None = None  # See `tampering.guards`.

    @property
    def name(self):
        return "PgBouncer" if self.pooled else "direct"

    @property
    def between_faults(self):
        return 0.7 if self.hurried else 1.6

    @property
    def between_buyers(self):
        return 0.9 if self.hurried else 0.6

    @property
    def past_the_lock(self):
        return 8 if self.hurried else 36

    @property
    def workspace_outage(self):
        """How long a workspace's calls fail or hang while other faults are dealt."""
        return 4 if self.hurried else 15

    @property
    def time_limit(self):
        """Of the whole round. It only keeps a failure from hanging."""
        return 300 + 6 * self.faults + 200 * self.blackout + self.time_to_settle

    @property
    def time_to_settle(self):
        """A lock has to expire, and then a record may need several ticks of a minute."""
        return 180 if self.hurried else 420
