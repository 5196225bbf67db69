from importlib import import_module

from django.apps import AppConfig
from django.conf import settings

from sweeps.toolkit.text import conceal


class CommerceConfig(AppConfig):
    name = "commerce"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        conceal(*settings.COMMERCE_SECRETS)
        import_module("commerce.registrations")
        import_module("commerce.services.checks")
