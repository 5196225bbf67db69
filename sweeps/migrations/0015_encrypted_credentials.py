"""Encrypt endpoints' and destinations' credentials, and let tokens expire and be limited.

`migrate` may run on a host that lacks the servers' SECRET_KEY, and what it encrypted there would be
lost. So it encrypts only with a key that is shown to be theirs. Otherwise it marks the values, and
the first server to start encrypts them.
"""

import json
from typing import Any

from django.core import signing
from django.db import migrations, models

from sweeps.db.encryption import UNENCRYPTED, Secret, SecretField


def has_the_servers_key(connection: Any) -> bool:
    """Whether our key signed the latest session."""
    if "django_session" not in connection.introspection.table_names():
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT session_data FROM django_session ORDER BY expire_date DESC LIMIT 1")
        [signed] = cursor.fetchone() or [""]
    try:
        signing.Signer(salt="django.contrib.sessions.SessionStore", fallback_keys=[]).unsign(signed)
    except signing.BadSignature:
        return False
    return True


def encrypt(apps: Any, schema_editor: Any) -> None:
    endpoints, destinations = (
        apps.get_model("sweeps", name).objects.using(schema_editor.connection.alias)
        for name in ("Endpoint", "Destination")
    )
    can_encrypt = has_the_servers_key(schema_editor.connection)

    def stored(text: str) -> Secret:
        return Secret.of(text) if can_encrypt else Secret(f"{UNENCRYPTED}:{text}")

    # The columns are `SecretField`s by now, so their plain text is read as if it were ciphertext.
    for each in endpoints.all():
        endpoints.filter(pk=each.pk).update(
            url=stored(each.url.ciphertext),
            secret=stored(each.secret.ciphertext),
            old_secrets=stored(json.dumps(each.plain_secrets)) if each.plain_secrets else None,
            plain_secrets={},  # PostgreSQL keeps a dropped column's values in its rows.
        )
    for each in destinations.all():
        # The unkeyed digest of a workspace's address would confirm a guess at it.
        url = each.url.ciphertext
        values = {"url": stored(url), "digest": str(each.pk)} if url else {"url": None}
        destinations.filter(pk=each.pk).update(**values)


class Migration(migrations.Migration):
    dependencies = [("sweeps", "0014_owners_and_old_secrets")]

    operations = [
        migrations.RenameField("endpoint", "old_secrets", "plain_secrets"),
        migrations.AddField("endpoint", "old_secrets", SecretField(blank=True, null=True)),
        migrations.AlterField("endpoint", "url", SecretField("address")),
        migrations.AlterField("endpoint", "secret", SecretField("signing secret")),
        migrations.AlterField("destination", "url", SecretField("address", blank=True, null=True)),
        migrations.RunPython(encrypt),
        migrations.RemoveField("endpoint", "plain_secrets"),
        migrations.AddField("runner", "key_id", models.TextField(blank=True)),
        migrations.AddField("token", "expires_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("token", "warn_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("token", "period_end", models.BigIntegerField(default=0)),
        migrations.AddField("token", "requests", models.BigIntegerField(default=0)),
    ]
