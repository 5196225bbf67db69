"""Stop a spreadsheet from running exported text as a formula. An import undoes this exactly.

An apostrophe goes before anything that could start a formula: at the start of a cell, and after a
semicolon, tab or line break, where a spreadsheet that expects another separator starts a new cell.
"""

import re

NULL = r"(?:NULL|\\N)"  # How databases write a null. Text that looks like it is escaped too.

_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_AT_THE_START = rf"(?='*(?:\s|{_SIGN}))"
_FURTHER_ON = rf"""(?=['" ]*{_SIGN})"""

_DANGER = re.compile(rf"\A{_AT_THE_START}|(?<=[;\t\r\n]){_FURTHER_ON}")
_GUARD = re.compile(rf"\A'{_AT_THE_START}|(?<=[;\t\r\n])'{_FURTHER_ON}")


def defuse(text: str) -> str:
    if re.fullmatch(f"'*{NULL}", text):
        return f"'{text}"
    return _DANGER.sub("'", text)


def restore(text: str) -> str:
    if re.fullmatch(f"'+{NULL}", text):
        return text[1:]
    if kept_as_text := re.fullmatch('="([^"]*)"', text):  # How Excel is made to keep leading zeros.
        return kept_as_text[1]
    return _GUARD.sub("", text)
