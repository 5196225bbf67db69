from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules

from sweeps.declare.passes import catalog
from sweeps.monitoring import config
from sweeps.text import secrets


class SweepsConfig(AppConfig):
    name = "sweeps"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        secrets.conceal(*secrets.in_settings(), *config.secrets())
        import_module("sweeps.registrations")
        import_module("sweeps.checks")
        autodiscover_modules("passes")
        # These two send and prune what the other sweeps make, so they run last.
        catalog.sort(key=lambda sweep: sweep.name in ("deliveries", "housekeeping"))
