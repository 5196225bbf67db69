"""Keep exported text from running as a formula, in a way that an import undoes exactly.

An apostrophe goes before whatever could start one: at the beginning of a cell, and after a
semicolon or a tab, where a spreadsheet that expects those separators begins a new cell.
"""

import re

_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_AT_THE_START = rf"(?='*(?:\s|{_SIGN}))"
_FURTHER_ON = rf"""(?=['" ]*{_SIGN})"""

_DANGER = re.compile(rf"\A{_AT_THE_START}|(?<=[;\t]){_FURTHER_ON}")
_GUARD = re.compile(rf"\A'{_AT_THE_START}|(?<=[;\t])'{_FURTHER_ON}")


def defuse(text: str) -> str:
    return _DANGER.sub("'", text)


def restore(text: str) -> str:
    return _GUARD.sub("", text)
