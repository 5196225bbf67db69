from importlib import import_module

from django.apps import AppConfig
from django.conf import settings

from sweeps.text.secrets import conceal


class AccountsConfig(AppConfig):
    name = "sweepconsole.accounts"

    def ready(self) -> None:
        import_module("sweepconsole.accounts.signals")
        conceal(*(each["APP"]["secret"] for each in settings.SOCIALACCOUNT_PROVIDERS.values()))
