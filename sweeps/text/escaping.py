"""Make any text safe to store, log and show: no control characters, and no secrets."""

import re

from sweeps.text.secrets import concealed

# What drives a terminal, ends a line other than as \n does, or reorders the text after it.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def escaped(text: str) -> str:
    """Without what a database would refuse: a NUL, or half of a surrogate pair."""
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def visible(text: str) -> str:
    """With each control character but the tab and the line break spelled out, such as `\\x1b`."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], escaped(text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def storable(text: str, limit: int = 2000) -> str:
    """Text that is safe to show and that either database accepts, so a report cannot fail."""
    text = visible(concealed(text))
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {text[-limit // 2 :]}"
