import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

from sweeps import loading

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sweepconsole.settings")
with loading.for_good():
    application = get_wsgi_application()
    import_module(settings.ROOT_URLCONF)  # Once before the fork, and not in a first request.
