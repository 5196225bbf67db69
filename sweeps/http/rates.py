"""A number of requests per period, as a person writes it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from sweeps.text.times import format_period, parse_period
from sweeps.text.wording import counted

MOST_REQUESTS, LONGEST_PERIOD = 10**9, timedelta(days=1)


@dataclass(frozen=True)
class Rate:
    requests: int
    period: timedelta

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := re.fullmatch(r"\s*(\d{1,10}|\d{1,3}(?:,\d{3}){1,3})\s*/\s*(\d*)(.+)", text):
            with suppress(ValueError):
                requests = int(match[1].replace(",", ""))
                period = parse_period(f"{match[2] or 1}{match[3]}")
                if 0 < requests <= MOST_REQUESTS and timedelta(0) < period <= LONGEST_PERIOD:
                    return cls(requests, period)
        raise ValueError("a number of requests per second, minute, hour or day, such as 600/min")

    def __str__(self) -> str:
        period = format_period(self.period).removeprefix("1 ")
        return f"{counted(self.requests, 'request')} per {period}"
