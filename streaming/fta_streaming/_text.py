"""The number or the time that a text spells. Text that could mean two things is refused."""

import datetime
import math
import re
from contextlib import suppress
from functools import lru_cache

_TO_ASCII = str.maketrans("\N{MINUS SIGN}\N{FULLWIDTH HYPHEN-MINUS}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH COMMA}", "--.,")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.+)\)$|^(.+)-$")
_UNIT = re.compile(r"^([-+]?)[$€£¥]\s?|\s?[%€]$")
_MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct(ober)?|(sept|nov|dec)(ember)?"
_MIDDLE = r"([-/.年]\d\d?[-/.月]|\W+[^\W\d]{3,9}\W+)"
# After at most one word, such as a weekday: three fields, a month with a day or a year, or hours and minutes.
_LIKE_A_TIME = re.compile(
    rf"""([a-z]+,?\s)? ( (\d{{4}}{_MIDDLE}\d\d? | \d\d?{_MIDDLE}\d\d(\d\d)?) (?![-.]?\d)
    | \d{{1,4}}(st|nd|rd|th)?\W*({_MONTH})(?![a-z]) | ({_MONTH})\W*\d
    | (19|20)\d\d[-/](0?\d|1[012])$ | \d\d?[-/](19|20)\d\d$ | \d\d?:\d\d )""",
    re.IGNORECASE | re.VERBOSE,
)


def plain_number(text: str) -> float | None:
    """A finite number as programs write it, with a decimal point and no separators."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)) and "_" not in text:
            return number
    return None


def _number(text: str, decimal: str, thousands: str) -> float | None:
    text = _UNIT.sub(r"\1", _ACCOUNTANTS_MINUS.sub(r"-\1\2", text.translate(_TO_ASCII)))
    if not re.fullmatch(rf"[-+]?([1-9]\d?\d?([{thousands}'\s])\d\d\d(\2\d\d\d)*|\d*)([{decimal}]\d+)?", text):
        return None
    return plain_number(re.sub(rf"[{thousands}'\s]", "", text).replace(decimal, "."))


def _time(text: str) -> datetime.datetime | datetime.time | ValueError:
    """ISO 8601, also with slashes or without leading zeros, or a date with a month's name and a year of four digits."""
    text = re.sub(r"(?<![\d.])\d(?![\d.])", r"0\g<0>", text.removesuffix(" UTC").replace("/", "-"))
    for form in ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return datetime.datetime.strptime(re.sub(r"[-, ]+", " ", text), form)
    with suppress(ValueError):
        return (datetime.time if text[2:3] == ":" else datetime.datetime).fromisoformat(text)
    return ValueError(
        "looks like a date or a time, but its form is not known. Pass a datetime, as from "
        "pandas.to_datetime(column, format='%d/%m/%y'). If it is a category, use column.astype('category')."
    )


@lru_cache(maxsize=4096)
def meaning_of(text: str) -> float | datetime.datetime | datetime.time | ValueError | None:
    """None is for any other text. An error is returned, for the caller to raise with the value's name in front."""
    text = text.strip()
    if (number := {"true": 1.0, "false": 0.0}.get(text.lower(), plain_number(text))) is not None:
        return number
    with_point, with_comma = _number(text, ".", ","), _number(text, ",", ".")
    in_dollars = re.search("[$£¥]", text)  # These currencies are written with a decimal point.
    if with_point is not None and (in_dollars or with_comma in (None, with_point)):
        return with_point
    if with_point is not None or (in_dollars and with_comma is not None):
        return ValueError(
            "is unclear: its mark may start the decimals, or may separate thousands. Pass numbers, as from "
            "pandas.read_csv(file, thousands=',') or pandas.read_csv(file, decimal=',', thousands='.')."
        )
    return _time(text) if with_comma is None and _LIKE_A_TIME.match(text) else with_comma
