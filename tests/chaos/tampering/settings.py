from sweepconsole.settings import *  # noqa: F403
from sweepconsole.settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.chaos.tampering"]
