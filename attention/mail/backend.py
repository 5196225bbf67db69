"""Django's SMTP backend, made to say whether a broken connection may have left a message behind."""

import smtplib
from typing import Any

from django.core.mail.backends import smtp


class AnswerLost(smtplib.SMTPServerDisconnected):
    """The conversation broke off once the message was on its way."""


class _Plain(smtplib.SMTP):
    def data(self, msg: Any) -> tuple[int, bytes]:
        try:
            return super().data(msg)
        except smtplib.SMTPServerDisconnected as error:
            raise AnswerLost(f"The message may not have arrived: {error}") from error


class _Encrypted(_Plain, smtplib.SMTP_SSL):
    pass


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> type[smtplib.SMTP]:
        return _Encrypted if self.use_ssl else _Plain
