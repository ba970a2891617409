"""DCASE's result files: writing them, and reading them back beside the truth."""

import csv
import math
import re
from collections.abc import Iterable
from pathlib import Path

from gateway.layouts import Name
from models.errors import Refusal
from models.nouns import SOURCE
from models.scoring.metrics import Answer

Place = tuple[str, str]  # machine, section
Truth = dict[Place, dict[str, tuple[str, bool]]]  # file name -> domain, faulty

_FILE = re.compile(r"(?P<machine>.+)_(?:section|id)_(?P<section>\d+)(?:_.*)?")


def write(folder: Path, place: Place, rows: list[tuple[str, float, bool]]) -> None:
    """One section's file names, scores and decisions."""
    tables: dict[str, Iterable[tuple[str, object]]] = {
        "anomaly_score": ((name, score) for name, score, _ in rows),
        "decision_result": ((name, int(flagged)) for name, _, flagged in rows),
    }
    for kind, table in tables.items():
        path = folder / f"{kind}_{place[0]}_section_{place[1]}_test.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(table)


def answers(folder: Path, truth: Truth) -> dict[Place, list[Answer]]:
    """The answers in a folder of score files, for the clips whose label the truth or the name gives."""
    scores, decisions = _tables(folder, "anomaly_score_"), _tables(folder, "decision_result_")
    if not scores:
        raise Refusal(f"There is no anomaly_score_<machine>_section_<NN>*.csv in {folder}. Name the results folder.")
    found: dict[Place, list[Answer]] = {}
    for place, table in scores.items():
        known = truth.get(place, {})
        if missing := sorted(known.keys() - table.keys()):
            raise Refusal(f"{' section '.join(place)} has no score for {missing[0]}. Score every test clip.")
        found[place] = []
        for name, score in table.items():
            if label := known.get(name) or _told_by(name):
                decision = decisions.get(place, {}).get(name)
                found[place].append(Answer(*label, score, None if decision is None else bool(decision)))
    return found


def ground_truth(folder: Path) -> Truth:
    """The official evaluator's `ground_truth_data` and `ground_truth_domain`, or a folder of the first kind."""
    labels = next((f for f in (folder / "ground_truth_data", folder) if any(f.glob("ground_truth_*.csv"))), None)
    if labels is None:
        raise Refusal(f"There is no ground_truth_*.csv in {folder}. Name the folder that holds ground_truth_data.")
    domains = _tables(labels.resolve().parent / "ground_truth_domain", "ground_truth_")
    return {
        place: {name: (_domain(name, domains.get(place, {})), bool(value)) for name, value in table.items()}
        for place, table in _tables(labels, "ground_truth_").items()
    }


def _domain(name: str, table: dict[str, float]) -> str:
    return "target" if table.get(name) else Name.of(name).domain or SOURCE


def _told_by(file_name: str) -> tuple[str, bool] | None:
    name = Name.of(file_name)
    return (name.domain or SOURCE, name.label == "anomaly") if name.label else None


def _tables(folder: Path, prefix: str) -> dict[Place, dict[str, float]]:
    tables: dict[Place, dict[str, float]] = {}
    for path in sorted(folder.glob(f"{prefix}*.csv")):
        if found := _FILE.fullmatch(path.stem.removeprefix(prefix)):
            tables.setdefault((found["machine"], found["section"]), {}).update(_table(path))
    return tables


def _table(path: Path) -> dict[str, float]:
    table = {}
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        for line, row in enumerate(csv.reader(file), 1):
            if not (cells := [cell.strip() for cell in row if cell.strip()]):
                continue
            try:
                name, text = cells
                value = float(text)
            except ValueError:
                name, value = "", math.nan
            if not math.isfinite(value) or name in table:
                raise Refusal(
                    f"{path.name}, line {line}: cannot use {','.join(row)[:80]!r}. Write each clip once, "
                    "as <wav name>,<number>, with no header."
                )
            table[name] = value
    return table
