"""Everything that varies comes from the environment. With nothing set, every command works."""

import os
from datetime import timedelta
from pathlib import Path

from csp.constants import NONE, SELF

from sweepconsole import (
    environment,
    mail_settings,
    monitoring_settings,
    service_settings,
    sso_settings,
)
from sweeps import runner

DEBUG = False
SECRET_KEY = environment.secret_key()
SECRET_KEY_FALLBACKS = environment.secret_key_fallbacks()
API_RATE_LIMIT = environment.api_rate_limit()
DEMO = os.environ.get("SWEEPCONSOLE_DEMO") == "1"  # Set by `up --demo` for its own processes.

DATABASES = {"default": environment.database()}
DATABASE_OWNER = environment.postgresql("DATABASE_OWNER_URL")
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

COMMERCE_SERVICES = service_settings.services()
COMMERCE_STRIPE = service_settings.stripe_options()
COMMERCE_TIMEOUT = service_settings.timeout()
COMMERCE_SECRETS = service_settings.secrets()
STRIPE_WEBHOOK_SECRET = service_settings.stripe_webhook_secret()
SWEEPS_WEBHOOK_ALLOWED_NETWORKS = service_settings.webhook_networks()
SWEEPCONSOLE_RULES = os.environ.get("SWEEPCONSOLE_RULES", "")

EMAIL_IS_CONFIGURED = False
globals().update(mail_settings.email(), **monitoring_settings.monitoring())

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "axes",
    "django_htmx",
    "django_q",
    "ninja",  # For the assets of the API's docs.
    "commerce",
    "attention",
    "queries",
    "sweeps",
    "sweepconsole",  # After django_q, whose admin pages it removes.
    "sweepconsole.accounts",
    "sweepconsole.uploads",
    "sweepconsole.sources",
    "django.contrib.admin",  # Last, so that our templates come before its own.
]
MIDDLEWARE = [
    "sweepconsole.proxy.monitors_at_any_host",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "sweepconsole.uploads.limits.refuse_large_uploads",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "sweeps.tenancy.middleware.workspace_scope",
    "sweepconsole.accounts.guard.second_factor",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "sweepconsole.urls"
Q_CLUSTER = {"name": "sweepconsole", "cache": "process", **runner.OPTIONS}
CACHES = {
    # allauth keeps wrong and spent codes here, so all web processes must share it.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cacheentry",
        "OPTIONS": {"MAX_ENTRIES": 10_000},  # Past this, expired entries are deleted.
    },
    # django-q2 writes its statistics twice a second, and no other process reads them.
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

# A source checkout has top-level templates/ and static/. The wheel has them inside each app.
_ROOT = Path(__file__).resolve().parent.parent
_CHECKOUT = [_ROOT] if (_ROOT / "templates" / "sweeps").is_dir() else []
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [root / "templates" for root in _CHECKOUT],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "sweepconsole.accounts.views.context_processor",
                "sweepconsole.setup.checklist.context_processor",
                "sweepconsole.uploads.limits.context_processor",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [root / "static" for root in _CHECKOUT]
WHITENOISE_USE_FINDERS = True  # So there is no collectstatic step.

TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False

LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "sweeps:overview"
LOGOUT_REDIRECT_URL = "account_login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
PASSWORD_RESET_TIMEOUT = 2 * 3600
SESSION_SERIALIZER = "sweepconsole.accounts.sessions.Serializer"

ACCOUNT_ADAPTER = "sweepconsole.accounts.adapters.Accounts"
ACCOUNT_SIGNUP_ENABLED = False
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
# Wrong codes per account. django-axes counts wrong passwords.
ACCOUNT_RATE_LIMITS = {"login_failed": "5/15m/key,20/d/key", "reauthenticate": None}
MFA_ADAPTER = "sweepconsole.accounts.adapters.Factors"
MFA_SUPPORTED_TYPES = ["totp", "webauthn", "recovery_codes"]
MFA_TOTP_TOLERANCE = 1  # A phone's clock may be half a minute off.
MFA_RECOVERY_CODES_SHOW_ONCE = True
SOCIALACCOUNT_ADAPTER = "sweepconsole.accounts.sso.Identities"
SOCIALACCOUNT_PROVIDERS = sso_settings.providers()

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_HANDLER = "sweepconsole.accounts.throttle.Handler"
AXES_CLIENT_IP_CALLABLE = "sweepconsole.accounts.throttle.source"
AXES_LOCKOUT_CALLABLE = "sweepconsole.accounts.throttle.locked_out"
# Never logged or stored with a failed attempt. People type passwords as usernames, too.
AXES_SENSITIVE_PARAMETERS = ["username", "new_password1", "new_password2", "csrfmiddlewaretoken"]
AXES_DISABLE_ACCESS_LOG = True  # Nothing would prune it.
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

CSRF_FAILURE_VIEW = "sweepconsole.accounts.views.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
SWEEPS_PUBLIC_URL = ""  # For links in mail and alerts.
if _url := environment.public_url():
    SWEEPS_PUBLIC_URL = f"{_url.scheme}://{_url.netloc}"
    ALLOWED_HOSTS.append(f"[{_url.hostname}]" if _url.netloc[0] == "[" else str(_url.hostname))
    CSRF_TRUSTED_ORIGINS = [SWEEPS_PUBLIC_URL]

TRUSTED_PROXIES = environment.trusted_proxies()
if _url and _url.scheme == "https":
    MIDDLEWARE.insert(0, "sweepconsole.proxy.no_redirect_loop")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, _url.netloc
    # Programs may call these over plain HTTP, and would turn a redirected POST into a GET.
    SECURE_REDIRECT_EXEMPT = ["^healthz", "^metrics$", "^api/", "^webhooks/stripe/$"]
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

LOGGING = monitoring_settings.logging()
