"""Hand a letter to Django's mail backend, and say whose fault it is if that fails.

SMTP has no idempotency key and cannot be asked what it has taken. When an answer is lost, a
reminder is better repeated than dropped; the pass's attempts bound how often.
"""

import smtplib
from contextlib import suppress
from typing import TypedDict

from django.conf import settings
from django.core import mail
from django.core.exceptions import ValidationError
from django.core.mail.backends.base import BaseEmailBackend
from django.core.validators import validate_email

from sweeps import Refused, Service, Unavailable

EMAIL = Service("email", configured=lambda: settings.EMAIL_IS_CONFIGURED, at_least_once=True)


class Letter(TypedDict):
    to: str
    subject: str
    body: str
    message_id: str


class AnswerLost(Exception):
    """The conversation broke off, perhaps after the server had taken the message."""


def send(letter: Letter) -> None:
    try:
        validate_email(letter["to"])
    except ValidationError:
        raise Refused(f"{letter['to']!r} is not an email address.") from None
    headers = {"Message-ID": letter["message_id"], "Auto-Submitted": "auto-generated"}
    message = mail.EmailMessage(
        letter["subject"], letter["body"], to=[letter["to"]], headers=headers
    )
    connection = mail.get_connection()
    try:
        _open(connection)
        _hand_over(connection, message)
    finally:
        with suppress(OSError):  # A failed goodbye changes nothing.
            connection.close()


def _open(connection: BaseEmailBackend) -> None:
    try:
        connection.open()
    except smtplib.SMTPResponseException as error:
        raise Unavailable(f"The mail server turned us away: {_reply(*error.args[:2])}") from error
    except OSError as error:
        raise Unavailable(f"Could not connect to the mail server: {error}") from error


def _hand_over(connection: BaseEmailBackend, message: mail.EmailMessage) -> None:
    try:
        connection.send_messages([message])
    except smtplib.SMTPRecipientsRefused as error:
        [(address, (code, text))] = error.recipients.items()
        raise _blame(code)(f"The mail server refused {address!r}: {_reply(code, text)}") from error
    except smtplib.SMTPDataError as error:
        reply = _reply(error.smtp_code, error.smtp_error)
        raise _blame(error.smtp_code)(f"The mail server refused the message: {reply}") from error
    except smtplib.SMTPResponseException as error:  # To our greeting, or to the sender's address.
        reply = _reply(error.smtp_code, error.smtp_error)
        raise Unavailable(f"The mail server takes no mail from us: {reply}") from error
    except OSError as error:
        raise AnswerLost(
            f"The message may not have arrived, so it is sent again: {error}"
        ) from error


def _blame(code: int) -> type[Exception]:
    return Refused if code >= 500 else Unavailable


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
