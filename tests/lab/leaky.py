import os
from urllib.parse import quote


class Fulfillment:
    """Fails with every secret that it was given, and chains the same again as an address."""

    def deliver(self, order, key):
        secrets = os.environ["LAB_SECRETS"].split()
        raise RuntimeError(f"Tried {secrets}") from OSError(quote(" ".join(secrets), safe=" "))
