import os
import sys
from importlib import import_module

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # They unset the user's own database.
django.setup()
sys.exit(import_module("tests.chaos.command").main())
