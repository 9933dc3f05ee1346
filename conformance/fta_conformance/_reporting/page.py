"""A report as one page. It is built as a tree, so whatever a candidate says stays text."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from fta_conformance._cases import Result
from fta_conformance._findings import Curve, Finding

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
h1, h3, p, dd { overflow-wrap: anywhere } h1 { font-size: 1.5rem } h3 { margin-bottom: 0 }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .2rem .7rem; border: 1px solid #ddd; text-align: left; white-space: nowrap }
.pass { background: #dcecf7 } .note { background: #fdf3c9 } .fail { background: #f9d8c2; font-weight: bold }
.skip { color: #888 } #verdict { padding: .6rem 1rem; font-weight: bold } .message { white-space: pre-wrap }
dl { display: grid; grid-template-columns: 7rem 1fr; gap: .1rem 1rem } dt { color: #666 }
dd { margin: 0; font-family: ui-monospace, monospace; font-size: .9em } svg { max-width: 100%; font-size: 12px }
"""
_LEFT, _RIGHT, _TOP, _BOTTOM = 80, 620, 30, 210
_EXPECTED, _ACTUAL = "#56B4E9", "#D55E00"


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    child = SubElement(
        parent, tag, {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    )
    child.text = text
    return child


def _limits(values: Sequence[float]) -> tuple[float, float]:
    """The range of the finite values, without the few that are many times as far out as the rest."""
    finite = np.array([value for value in values if abs(value) < 1e300] or [0.0])
    low, high = np.quantile(finite, [0.02, 0.98])
    near = finite[(finite >= low - 100 * (high - low + 1)) & (finite <= high + 100 * (high - low + 1))]
    low, high = float(near.min()), float(near.max())
    return (low, high) if high > low else (low - (abs(low) or 1), high + (abs(low) or 1))


def _ticks(low: float, high: float) -> list[float]:
    decade = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (decade * factor) <= 6)
    return [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _plot(parent: Element, curve: Curve) -> None:
    label = f"{curve.y_label} against {curve.x_label}, expected and actual"
    svg = _add(parent, "svg", viewBox="0 0 640 255", width=640, role="img", aria_label=label)
    (x_low, x_high), (y_low, y_high) = _limits(curve.x), _limits([*curve.expected, *curve.actual])

    def place(x: float, y: float) -> tuple[float, float]:
        return (
            round(_LEFT + 8 + (x - x_low) / (x_high - x_low) * (_RIGHT - _LEFT - 16), 1),
            round(_BOTTOM - 8 - (y - y_low) / (y_high - y_low) * (_BOTTOM - _TOP - 16), 1),
        )

    _add(svg, "rect", x=_LEFT, y=_TOP, width=_RIGHT - _LEFT, height=_BOTTOM - _TOP, fill="none", stroke="#999")
    for x in _ticks(x_low, x_high):
        _add(svg, "text", f"{x:.8g}", x=place(x, y_low)[0], y=_BOTTOM + 16, text_anchor="middle")
    for y in _ticks(y_low, y_high):
        _add(svg, "text", f"{y:.8g}", x=_LEFT - 6, y=place(x_low, y)[1] + 4, text_anchor="end")
    _add(svg, "text", curve.x_label, x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 36, text_anchor="middle")
    _add(
        svg, "text", curve.y_label, transform=f"translate(14 {(_TOP + _BOTTOM) / 2}) rotate(-90)", text_anchor="middle"
    )
    series = ("expected", curve.expected, _EXPECTED, 4.5), ("actual", curve.actual, _ACTUAL, 2)
    for i, (name, values, colour, radius) in enumerate(series):
        pairs = [(x, y) for x, y in zip(curve.x, values, strict=True) if x_low <= x <= x_high and y_low <= y <= y_high]
        group, missing = _add(svg, "g", fill=colour), len(values) - len(pairs)
        for across, down in [(_LEFT + 6 + 230 * i, 14), *dict.fromkeys(place(x, y) for x, y in pairs)]:
            _add(group, "circle", cx=across, cy=down, r=radius)
        _add(
            svg, "text", name + (f" ({missing} off the scale or NaN)" if missing else ""), x=_LEFT + 16 + 230 * i, y=18
        )


def _matrix(body: Element, columns: Sequence[tuple[str, str]], rows: Mapping[str, Sequence[Result]]) -> None:
    table = _add(body, "table")
    header = _add(table, "tr")
    _add(header, "th", "check")
    for backend, mode in columns:
        _add(_add(header, "th", backend), "br").tail = mode
    for name, results in rows.items():
        row = _add(table, "tr")
        _add(row, "th", name)
        for result in results:
            error = f" {result.largest_error:.2g}" if result.largest_error and result.status != "skip" else ""
            _add(row, "td", result.status + error, class_=result.status)
    _add(body, "p", "A number is the largest error, in ulps.")


def page(
    subject: str,
    verdict: str,
    remarks: Sequence[str],
    matrix: tuple[Sequence[tuple[str, str]], Mapping[str, Sequence[Result]]],
    findings: Mapping[str, Sequence[tuple[Finding, str]]],
    versions: Mapping[str, str],
) -> str:
    root = Element("html", lang="en")
    head, body = _add(root, "head"), _add(root, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", f"Conformance of {subject}")
    _add(head, "style", _STYLE)
    _add(body, "h1", f"Conformance of {subject}")
    _add(body, "p", verdict, id="verdict", class_="fail" if findings["Failures"] else "pass")
    _matrix(body, *matrix)
    for remark in remarks:
        _add(body, "p", remark)
    for title, found in findings.items():
        if found:
            _add(body, "h2", title)
        for finding, where in found:
            _add(body, "h3", where)
            _add(body, "p", finding.message, class_="message")
            details = _add(body, "dl")
            for label, text in finding.lines():
                _add(details, "dt", label)
                _add(details, "dd", text)
            if finding.curve:
                _plot(body, finding.curve)
    _add(body, "h2", "Versions")
    _add(body, "p", ", ".join(f"{name} {version}" for name, version in versions.items()))
    return f"<!DOCTYPE html>\n{tostring(root, encoding='unicode', method='html')}\n"
