from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules

from sweeps import secrets
from sweeps.declarations import catalog
from sweeps.monitoring import config


class SweepsConfig(AppConfig):
    name = "sweeps"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        secrets.conceal(*secrets.in_settings(), *config.secrets())
        autodiscover_modules("passes")
        import_module("sweeps.checks")
        # They send and prune what the others make, however early an app imported them.
        ours = import_module("sweeps.passes")
        catalog.sort(key=lambda sweep: sweep in (ours.deliveries, ours.housekeeping))
