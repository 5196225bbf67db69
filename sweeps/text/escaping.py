"""Make any text safe to store, log and show: no control characters, and no secrets."""

import re

from sweeps.text.secrets import concealed

# Characters that control a terminal, break a line (except \n), or change the text's direction.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """Escape what a database would refuse: a NUL, or half of a surrogate pair."""
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    """Escape every control character except tab and newline, such as `\\x1b`."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], escaped(text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def storable(text: str, limit: int = 2000) -> str:
    """Hide secrets, escape and shorten, so that storing an error report cannot itself fail."""
    text = visible(concealed(text))
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {text[-limit // 2 :]}"
