import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from sweeps.startup import exempt_from_gc

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sweepconsole.settings")
with exempt_from_gc():
    application = get_wsgi_application()
    import_module(settings.ROOT_URLCONF)  # Before the workers fork, so no request waits for it.
