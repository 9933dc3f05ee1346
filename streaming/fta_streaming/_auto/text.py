"""The number or the time that a text spells, as spreadsheets and CSV files write them."""

import datetime
import re
from functools import lru_cache

from fta_streaming._inputs import spelled_number

_TRUTHS = {"true": 1.0, "false": 0.0}
_TO_ASCII = str.maketrans("\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH COMMA}", "--.,")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_GAP_IN_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([\s']\d{3})+([.,]\d+)?")
_UNIT = re.compile(r"^([-+]?)[$€£¥]\s?|\s?[%€]$")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+")
_YEAR_FIRST = re.compile(r"(\d{4})([-/])(\d\d?)\2(\d\d?)(.*?)( UTC)?")
_YEAR_LAST = re.compile(r"[0-3]?\d([-/.])[0-3]?\d\1(19|20)\d\d(,? \d\d?:\d\d.{0,16})?")
_MONTH_BY_NAME = re.compile(r"(\d\d?[- ][A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?,?)[- ]\d{4}")
_CLOCK = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


def _number(text: str) -> float | None:
    text = _UNIT.sub(r"\1", _ACCOUNTANTS_MINUS.sub(r"-\1\2", text.translate(_TO_ASCII)))
    if _GAP_IN_THOUSANDS.fullmatch(text):
        text = re.sub(r"[\s']", "", text).replace(",", ".")
    elif _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    return spelled_number(text)


def _date_with_month_name(text: str) -> datetime.datetime:
    first, second, year = re.findall(r"\w+", text)
    day, month = (first, second) if first.isdigit() else (second, first)
    return datetime.datetime.strptime(f"{day} {month} {year}", "%d %b %Y" if len(month) == 3 else "%d %B %Y")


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
        if _MONTH_BY_NAME.fullmatch(text):
            return _date_with_month_name(text)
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
