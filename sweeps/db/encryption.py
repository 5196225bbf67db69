"""Store a credential so that the database alone does not give it away.

The key is derived from `SECRET_KEY`, and those in `SECRET_KEY_FALLBACKS` still decrypt. Reading a
row decrypts nothing, so a lost key stops only what needs the credential itself.
"""

from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.db import models
from django.utils.encoding import force_bytes

from sweeps.problems import Problem

if TYPE_CHECKING:
    _Field = models.Field["Secret | None", "Secret | None"]
else:
    _Field = models.Field


class KeyLost(Problem):
    """No key that this process has can decrypt the value."""


@dataclass(frozen=True)
class Secret:
    """An encrypted text. Printing it, in a page or a log, shows nothing of it."""

    ciphertext: str = field(repr=False)

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(_cipher().encrypt(text.encode()).decode())

    def reveal(self) -> str:
        try:
            return _cipher().decrypt(self.ciphertext).decode()
        except InvalidToken:
            raise KeyLost(
                "A stored credential was encrypted with another SECRET_KEY. Add that key to "
                "SECRET_KEY_FALLBACKS, or enter the credential again."
            ) from None

    reveal.alters_data = True  # type: ignore[attr-defined]  # So that no template can call it.


class SecretField(_Field):
    """Takes and gives a `Secret`, so that plain text cannot be stored by mistake."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Secret | None:
        return self.to_python(value)

    def to_python(self, value: Secret | str | None) -> Secret | None:
        return Secret(value) if isinstance(value, str) else value

    def get_prep_value(self, value: Secret | None) -> str | None:
        return None if value is None else value.ciphertext

    def value_to_string(self, obj: models.Model) -> Any:
        return self.get_prep_value(self.value_from_object(obj))


def _cipher() -> MultiFernet:
    return MultiFernet(map(_fernet, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]))


@cache
def _fernet(secret_key: str | bytes) -> Fernet:
    derivation = HKDF(SHA256(), length=32, salt=None, info=b"sweeps.db.encryption")
    return Fernet(urlsafe_b64encode(derivation.derive(force_bytes(secret_key))))
