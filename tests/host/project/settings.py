from pathlib import Path

SECRET_KEY = "host"
DEBUG = True
USE_TZ = True
TIME_ZONE = "America/Chicago"
INSTALLED_APPS = [
    *(
        f"django.contrib.{app}"
        for app in ("auth", "contenttypes", "sessions", "messages", "staticfiles")
    ),
    "library",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).parent / "host.sqlite3",
        "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 20},
    }
}
AUTH_USER_MODEL = "library.Reader"
ROOT_URLCONF = "project.urls"
LOGIN_URL = "/enter/"
STATIC_URL = "/assets/"
Q_CLUSTER = {"name": "host", "orm": "default", "timeout": 30, "retry": 60, "workers": 1}
