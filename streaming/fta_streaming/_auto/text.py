"""The number or the time that a text spells, as spreadsheets and CSV files write them."""

import datetime
import re
from functools import lru_cache

from fta_streaming._inputs import spelled_number

_TRUTHS = {"true": 1.0, "false": 0.0}
_UNIT = re.compile(r"^([-+]?)[$€£¥]\s?|\s?[%€]$")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+")
_YEAR_FIRST = re.compile(r"(\d{4})([-/])(\d\d?)\2(\d\d?)(.*?)( UTC)?")
_YEAR_LAST = re.compile(r"[0-3]?\d([-/.])[0-3]?\d\1(19|20)\d\d(,? \d\d?:\d\d.{0,16})?")
_CLOCK = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


def _number(text: str) -> float | None:
    text = _UNIT.sub(r"\1", text.replace("\N{MINUS SIGN}", "-"))
    if _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    return spelled_number(text)


@lru_cache(maxsize=4096)
def meaning_of(text: str) -> float | datetime.datetime | datetime.time | None:
    """None is for any other text."""
    if (number := spelled_number(text)) is not None:
        return number
    text = text.strip()
    try:
        if date := _YEAR_FIRST.fullmatch(text):
            year, _, month, day, time, _ = date.groups()
            return datetime.datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time}")
        if _CLOCK.fullmatch(text):
            return datetime.time.fromisoformat(text)
    except ValueError:
        return None
    return _TRUTHS.get(text.lower(), _number(text))


def refuse_unclear_date(name: str, key: object, text: str) -> None:
    if _YEAR_LAST.fullmatch(text.strip()):
        raise ValueError(
            f"{name}[{key!r}]={text!r} looks like a date, but either its day or its month may come first. Pass a "
            "datetime, as from datetime.strptime or pandas.to_datetime, or text such as '2024-12-31 18:30'."
        )
