"""Send a letter through Django's mail backend, and classify errors as `Refused` or `Unavailable`.

SMTP has no idempotency key and no lookup. When the server's answer is lost, we send again, since a
duplicate reminder is better than a missing one. The pass's attempt limit bounds the duplicates.
"""

import smtplib
from contextlib import suppress
from email.utils import parseaddr
from typing import TypedDict

from django.conf import settings
from django.core import mail

from attention.mail.backend import AnswerLost
from attention.mail.replies import Blame, blame
from sweeps import Refused, Service, Unavailable

EMAIL = Service("email", configured=lambda: settings.EMAIL_IS_CONFIGURED, at_least_once=True)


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
        raise _classify(error, letter["to"]) from error
    finally:
        with suppress(OSError):  # An error in QUIT does not affect the message.
            connection.close()


def _classify(error: OSError, recipient: str) -> Exception:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(code, text)] = error.recipients.values()
        return _refusal(code, _decoded(text), recipient, at_rcpt=True)
    if isinstance(error, smtplib.SMTPDataError):
        return _refusal(error.smtp_code, _decoded(error.smtp_error), recipient, at_rcpt=False)
    # Other errors occur before the recipient is named, so they affect all mail.
    if isinstance(error, smtplib.SMTPResponseException):
        return _outage(error.smtp_code, _decoded(error.smtp_error))
    return Unavailable(f"Could not talk to the mail server: {error}", outage=True)


def _refusal(code: int, text: str, recipient: str, *, at_rcpt: bool) -> Exception:
    _, sender = parseaddr(settings.DEFAULT_FROM_EMAIL)
    refused = repr(recipient) if at_rcpt else "the message"
    message = f"The mail server refused {refused}: {code} {text}"
    match blame(code, text, sender, recipient, at_rcpt=at_rcpt):
        case Blame.US:
            return _outage(code, text)
        case Blame.LETTER:
            return Refused(message) if code >= 500 else Unavailable(message, outage=False)
    return Unavailable(message)


def _outage(code: int, text: str) -> Unavailable:
    return Unavailable(f"The mail server takes no mail from us: {code} {text}", outage=True)


def _decoded(text: bytes | str) -> str:
    return text.decode(errors="replace") if isinstance(text, bytes) else text
