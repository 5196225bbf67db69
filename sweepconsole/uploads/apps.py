from importlib import import_module

from django.apps import AppConfig


class UploadsConfig(AppConfig):
    name = "sweepconsole.uploads"

    def ready(self) -> None:
        import_module("sweepconsole.uploads.job")
