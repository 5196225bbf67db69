"""Tell from a mail server's refusal whether it blames us, or one message and its recipient.

The stage does not tell: Postfix holds back its refusal of a client, login or sender until RCPT, and
hosted services check the sender after DATA. So the enhanced status code (RFC 3463) and the words
decide. A reply that fits neither side is left to the engine, which sees whether other mail passes.
"""

import re
from enum import Enum, auto


class Blame(Enum):
    US = auto()  # Our host, login, sender or allowance, or the server itself. All mail would fail.
    LETTER = auto()  # This recipient, or this message.
    UNCLEAR = auto()


_STATUS = re.compile(r"\b[45]\.(\d{1,3}\.\d{1,3})\b(?!\.\d)")
_NAMES = re.compile(r"\S+@\S+|\S*[a-z]\.[a-z]\S*")  # Addresses and hosts can contain any word.

_LOGIN_CODES = (454, 530, 534, 535, 538)
_MAILBOX_CODES = (450, 452, 552)

_MAILBOX_STATUSES = ("1.1", "1.2", "1.3", "1.6", "1.10", "2.1", "2.2")
_MESSAGE_STATUSES = ("2.3", "3.4")  # It is too large.
_OUR_STATUSES = (
    *("1.7", "1.8"),  # The sender's address.
    *("3.1", "3.2", "3.5", "4.5"),  # The server is full, closed, misconfigured or congested.
    *("7.8", "7.9", "7.11", "7.13", "7.14"),  # The login.
    *("7.20", "7.21", "7.22", "7.23", "7.24", "7.25", "7.26", "7.27"),  # DKIM, SPF and DNS checks.
)

_GREYLISTED = re.compile(r"gr[ae]y-?list")
_ABOUT_US = re.compile(
    r"relay(?!\w* recipient table)|rcpthosts|sender|send ?as|from (address|header)|mail from"
    r"|client|\b(helo|ehlo)\b|your (ip|host|account|domain)|(black|block) ?list|\b(rbl|spf|dkim)\b"
    r"|authenticat|\bauth\b|log(ged)? ?in\b|credential|starttls|sending (limit|quota|rate)"
)
_ABOUT_THE_MAILBOX = re.compile(
    r"(no such|unknown|invalid) (local )?(user|recipient|mailbox|address)|unrouteable address"
    r"|(user|recipient|mailbox) (is )?(unknown|not found|does not exist|full|disabled)|over quota"
)


def blame(code: int, text: str, sender: str, recipient: str, *, at_rcpt: bool) -> Blame:
    text, sender = text.lower(), sender.lower()
    status = found[1] if (found := _STATUS.search(text)) else ""
    words = _NAMES.sub(" ", text)
    # After DATA, a full or disabled mailbox can be the sender's own.
    is_mailbox = at_rcpt and (status in _MAILBOX_STATUSES or _GREYLISTED.search(words))
    if is_mailbox or status in _MESSAGE_STATUSES:
        return Blame.LETTER
    names_sender = sender != recipient.lower() and sender in re.split(r"[\s<>,;:'\"()]+", text)
    if code in _LOGIN_CODES or status in _OUR_STATUSES or names_sender or _ABOUT_US.search(words):
        return Blame.US
    if at_rcpt and (code in _MAILBOX_CODES or _ABOUT_THE_MAILBOX.search(words)):
        return Blame.LETTER
    return Blame.UNCLEAR
