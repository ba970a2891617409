"""An evaluation's results as one HTML page that needs no other file."""

from html import escape

import numpy as np

from models.evaluation.dcase_files import Edition, Place
from models.evaluation.score_table import headline, tables
from models.scoring.metrics import Answer, figures

_COLOURS = ("#0f6b6b", "#5b4bc4", "#9a6700", "#555")
_FAULT = "#b3261e"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2526; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .2rem .7rem; text-align: right; border-bottom: 1px solid #dde3e3 }
tr > :nth-child(-n+2) { text-align: left }
svg { height: 240px; max-width: 100%; font-size: 11px; fill: #455 }
"""


def page(answers: dict[Place, list[Answer]], remarks: list[str], edition: Edition) -> str:
    sections = {place: found for place, members in answers.items() if (found := figures(members))}
    body = ["<h1>Evaluation</h1>", *(f"<div>{escape(remark)}</div>" for remark in remarks)]
    if sections:
        body.append(f"<h2>{escape(headline(sections, edition))}</h2>")
        for title, (header, *lines) in tables(sections).items():
            body += [f"<h3>{escape(title)}</h3><table>", _row("th", header)]
            body += [*(_row("td", line) for line in lines), "</table>"]
    else:
        body.append("<p>No section has test clips known to be normal and faulty, so there is nothing to draw.</p>")
    for place in sections:
        faults = np.array([answer.score for answer in answers[place] if answer.faulty])
        normals = {
            domain: np.array([a.score for a in answers[place] if a.domain == domain and not a.faulty])
            for domain in sections[place].auc
        }
        body += [f"<h3>{escape(' section '.join(place))}</h3>", _curves(normals, faults), _spread(normals, faults)]
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation</title><style>{_STYLE}</style>'
    return "\n".join([head, *body, "</html>"])


def _row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(text)}</text>'


def _curves(normals: dict[str, np.ndarray], faults: np.ndarray) -> str:
    """A ROC curve for each domain, with a dot at the threshold."""
    shapes = ['<path d="M40 10h190v190H40zM40 200L230 10" fill="none" stroke="#ccd4d4"/>']
    for index, (domain, scores) in enumerate(normals.items()):
        limits = np.array([1, np.inf, *np.unique([*scores, *faults])[::-1], -np.inf])[:, None]
        dot, *points = zip(
            40 + 190 * (scores > limits).mean(axis=1), 200 - 190 * (faults > limits).mean(axis=1), strict=True
        )
        colour = _COLOURS[index % len(_COLOURS)]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        shapes += [
            f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>',
            f'<circle cx="{dot[0]:.1f}" cy="{dot[1]:.1f}" r="4" fill="{colour}"/>',
            _text(222, 190 - 14 * index, domain, "end", f'fill="{colour}"'),
        ]
    shapes += [
        _text(40, 214, "0"),
        _text(230, 214, "100%"),
        _text(34, 16, "100%", "end"),
        _text(135, 228, "False alarms"),
    ]
    shapes.append(_text(-105, 28, "Recall", more='transform="rotate(-90)"'))
    return f'<svg viewBox="0 0 260 240" role="img" aria-label="ROC curves">{"".join(shapes)}</svg>'


def _spread(normals: dict[str, np.ndarray], faults: np.ndarray) -> str:
    """Every clip's score against the threshold."""
    lanes = [(f"{d} normal", s, _COLOURS[i % len(_COLOURS)]) for i, (d, s) in enumerate(normals.items())]
    lanes.append(("faulty", faults, _FAULT))
    every = np.concatenate([[0, 1], faults, *normals.values()])
    low, high = np.floor(every.min()), np.ceil(every.max() + 0.01)

    def across(score: float) -> float:
        return 100 + 480 * (score - low) / (high - low)

    shapes = [_text(across(tick), 214, f"{tick:g}") for tick in np.arange(low, high + 1, max(1, (high - low) // 8))]
    for index, (name, scores, colour) in enumerate(lanes):
        middle = 20 + 180 * (index + 0.5) / len(lanes)
        heights = middle + np.random.default_rng(0).uniform(-45, 45, len(scores)) / len(lanes)
        dots = (f'<circle cx="{across(s):.1f}" cy="{y:.1f}" r="3"/>' for s, y in zip(scores, heights, strict=True))
        shapes += [_text(90, middle + 4, name, "end"), f'<g fill="{colour}" opacity=".55">{"".join(dots)}</g>']
    shapes += [
        '<path d="M100 200h480" stroke="#ccd4d4"/>',
        f'<path d="M{across(1):.1f} 18V200" stroke="#222" stroke-dasharray="4"/>',
        _text(across(1), 12, "threshold"),
        _text(340, 228, "Score"),
    ]
    return f'<svg viewBox="0 0 600 240" role="img" aria-label="Scores against the threshold">{"".join(shapes)}</svg>'
