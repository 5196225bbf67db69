"""Store a credential so that the database alone does not give it away.

The key is derived from `SECRET_KEY`, and those in `SECRET_KEY_FALLBACKS` still decrypt. Reading a
row decrypts nothing, so a lost key stops only what needs the credential itself.

A stored value starts with its key's id, so that a query can find the values whose key is lost.
"""

from base64 import urlsafe_b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils.encoding import force_bytes

from sweeps.outcomes import Later
from sweeps.problems import Problem
from sweeps.text.secrets import conceal_stored

_Set = TypeVar("_Set", contravariant=True)
_Get = TypeVar("_Get", covariant=True)

if TYPE_CHECKING:
    from django.db.models import Field as _Field
else:

    class _Field(models.Field, Generic[_Set, _Get]): ...


# In place of a key's id, on a value that an upgrade has left for the servers to encrypt.
UNENCRYPTED = "unencrypted"


class KeyLost(Problem):
    """No key that this process has can decrypt the value."""

    MESSAGE = (
        "A stored credential was encrypted with another SECRET_KEY. Add that key to "
        "SECRET_KEY_FALLBACKS and restart, or enter the credential again in Settings."
    )

    def later(self, now: datetime) -> Later:
        """The outcome for a record that needs the credential: it waits, and spends no attempt."""
        return Later(now + timedelta(minutes=1), str(self))


@dataclass(frozen=True)
class Secret:
    """An encrypted text. Printing it, in a page or a log, shows nothing of it."""

    ciphertext: str = field(repr=False)

    @classmethod
    def of(cls, text: str) -> Self:
        key = current_key()
        return cls(f"{key.id}:{key.cipher.encrypt(text.encode()).decode()}")

    @property
    def key_id(self) -> str:
        return self.ciphertext.partition(":")[0]

    @property
    def is_lost(self) -> bool:
        return self._decrypted() is None

    def reveal(self) -> str:
        """From now on, this process hides the text in errors and logs."""
        if (text := self._decrypted()) is None:
            raise KeyLost(KeyLost.MESSAGE)
        conceal_stored(text)
        return text

    reveal.alters_data = True  # type: ignore[attr-defined]  # So that no template can call it.

    def _decrypted(self) -> str | None:
        key_id, _, token = self.ciphertext.partition(":")
        for key in _keys():
            if key.id == key_id:
                with suppress(InvalidToken):
                    return key.cipher.decrypt(token.encode()).decode()
        return token if key_id == UNENCRYPTED else None


class SecretField(_Field[_Set, _Get]):
    """Takes and gives a `Secret`, so that plain text cannot be stored by mistake."""

    empty_strings_allowed = False

    # From these, django-stubs infers the attribute's type, with None only if the field is null.
    _pyi_private_set_type: Secret
    _pyi_private_get_type: Secret
    _pyi_lookup_exact_type: Secret

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Secret | None:
        return self.to_python(value)

    def to_python(self, value: Secret | str | None) -> Secret | None:
        return Secret(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Secret | None) -> str | None:
        if not isinstance(value, Secret | None):
            raise TypeError(f"{self} takes Secret.of(text).")
        return None if value is None else value.ciphertext

    def value_to_string(self, obj: models.Model) -> Any:
        return self.get_prep_value(getattr(obj, self.attname))


def lost(*fields: str) -> Q:
    """Matches the rows where one of these `SecretField`s needs a key that this process lacks."""
    ids, found = [UNENCRYPTED, *(key.id for key in _keys())], Q()
    for name in fields:
        others = (~Q(**{f"{name}__startswith": f"{each}:"}) for each in ids)
        found |= Q(*others, **{f"{name}__isnull": False})
    return found


class Key(NamedTuple):
    id: str
    cipher: Fernet


def current_key() -> Key:
    return _derive(settings.SECRET_KEY)


def _keys() -> list[Key]:
    return [current_key(), *map(_derive, settings.SECRET_KEY_FALLBACKS)]


@cache
def _derive(secret_key: str | bytes) -> Key:
    derivation = HKDF(SHA256(), length=40, salt=None, info=b"sweeps.db.encryption")
    derived = derivation.derive(force_bytes(secret_key))
    return Key(derived[32:].hex(), Fernet(urlsafe_b64encode(derived[:32])))
