from django.conf import settings
from django.db import models


class ResetMail(models.Model):
    """When an account was last sent a password reset link, and when it may be sent another."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
    sent_at = models.DateTimeField()
    again_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Reset mail for {self.user}"


class CacheEntry(models.Model):
    """The table of Django's database cache. As a model, it is migrated and granted like others."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.cache_key
