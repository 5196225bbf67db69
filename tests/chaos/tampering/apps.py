import os
from importlib import import_module

from django.apps import AppConfig


class Tampering(AppConfig):
    name = "tests.chaos.tampering"

    def ready(self):
        if os.environ["CHAOS_HURRIED"]:
            import_module(f"{self.name}.hurry").apply()
        if guard := os.environ["CHAOS_WITHOUT"]:
            import_module(f"{self.name}.guards").GUARDS[guard]().start()
