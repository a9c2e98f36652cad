"""Counts and durations as people type them."""

import re
from decimal import Decimal

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_count(text: str) -> int:
    """Read `100000`, `100_000`, `1e5`, `100k` or `1M`."""
    if match := re.fullmatch(rf"({_NUMBER}(?:e\+?\d\d?)?)([kmbg]?)", text.lower().replace("_", "")):
        count = Decimal(match[1]) * _MULTIPLES[match[2]]
        if count == int(count):
            return int(count)
    raise ValueError("expected a whole number such as 100000, 1e5, 100k or 1M")


def parse_duration(text: str) -> float:
    """Read `90`, `90s`, `10m` or `1h30m` as seconds."""
    text = text.lower().strip()
    if not re.fullmatch(rf"{_NUMBER}|(?:{_NUMBER} *[smhd] *)+", text):
        raise ValueError("expected a duration such as 90s, 10m or 1h30m")
    parts = re.findall(rf"({_NUMBER}) *([smhd]?)", text)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
