from importlib import import_module

from django.apps import AppConfig
from django.conf import settings

from sweeps.toolkit.text import conceal


class AttentionConfig(AppConfig):
    name = "attention"

    def ready(self) -> None:
        conceal(settings.EMAIL_HOST_PASSWORD)
        import_module("attention.registrations")
