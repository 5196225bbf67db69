"""Hand a letter to Django's mail backend, and say whose fault it is if that fails.

SMTP has no idempotency key and cannot be asked what it has taken. When an answer is lost, a
reminder is better repeated than dropped; the pass's attempts bound how often.
"""

import smtplib
from contextlib import suppress
from typing import TypedDict

from django.conf import settings
from django.core import mail

from attention.mail.backend import AnswerLost
from sweeps import Refused, Service, Unavailable

EMAIL = Service("email", configured=lambda: settings.EMAIL_IS_CONFIGURED, at_least_once=True)
ABOUT_THE_MAILBOX = (450, 452)  # Other temporary refusals may be the whole server's trouble.


class Letter(TypedDict):
    to: str
    subject: str
    body: str
    message_id: str


def send(letter: Letter) -> None:
    headers = {"Message-ID": letter["message_id"], "Auto-Submitted": "auto-generated"}
    message = mail.EmailMessage(
        letter["subject"], letter["body"], to=[letter["to"]], headers=headers
    )
    connection = mail.get_connection()
    try:
        connection.open()
        connection.send_messages([message])
    except AnswerLost:
        raise
    except OSError as error:
        raise _outcome(error) from error
    finally:
        with suppress(OSError):  # A failed goodbye changes nothing.
            connection.close()


def _outcome(error: OSError) -> Exception:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(address, (code, text))] = error.recipients.items()
        words = f"The mail server refused {address!r}: {_reply(code, text)}"
        outage = False if code in ABOUT_THE_MAILBOX else None
        return Refused(words) if code >= 500 else Unavailable(words, outage=outage)
    if isinstance(error, smtplib.SMTPDataError):
        words = f"The mail server refused the message: {_reply(error.smtp_code, error.smtp_error)}"
        return Refused(words) if error.smtp_code >= 500 else Unavailable(words)
    # The rest happens before the server has heard of the recipient.
    if isinstance(error, smtplib.SMTPResponseException):
        reply = _reply(error.smtp_code, error.smtp_error)
        return Unavailable(f"The mail server takes no mail from us: {reply}", outage=True)
    return Unavailable(f"Could not talk to the mail server: {error}", outage=True)


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
