"""Send a letter through Django's mail backend, and classify errors as `Refused` or `Unavailable`.

SMTP has no idempotency key and no lookup. When the server's answer is lost, we send again, since a
duplicate reminder is better than a missing one. The pass's attempt limit bounds the duplicates.
"""

import smtplib
from contextlib import suppress
from typing import TypedDict

from django.conf import settings
from django.core import mail

from attention.mail.backend import AnswerLost
from sweeps import Refused, Service, Unavailable

EMAIL = Service("email", configured=lambda: settings.EMAIL_IS_CONFIGURED, at_least_once=True)
MAILBOX_ERRORS = (450, 452)  # Other 4xx codes may mean that the whole server is unavailable.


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
        raise _classify(error) from error
    finally:
        with suppress(OSError):  # An error in QUIT does not affect the message.
            connection.close()


def _classify(error: OSError) -> Exception:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        [(address, (code, text))] = error.recipients.items()
        message = f"The mail server refused {address!r}: {_reply(code, text)}"
        outage = False if code in MAILBOX_ERRORS else None
        return Refused(message) if code >= 500 else Unavailable(message, outage=outage)
    if isinstance(error, smtplib.SMTPDataError):
        reply = _reply(error.smtp_code, error.smtp_error)
        message = f"The mail server refused the message: {reply}"
        return Refused(message) if error.smtp_code >= 500 else Unavailable(message)
    # Other errors occur before the recipient is named, so they affect all mail.
    if isinstance(error, smtplib.SMTPResponseException):
        reply = _reply(error.smtp_code, error.smtp_error)
        return Unavailable(f"The mail server takes no mail from us: {reply}", outage=True)
    return Unavailable(f"Could not talk to the mail server: {error}", outage=True)


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
