"""DCASE's result files: writing them, and reading them back beside the truth."""

import codecs
import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from gateway.files.layouts import Name, readable
from models.errors import Refusal
from models.scoring.metrics import Answer
from models.types import SOURCE

Place = tuple[str, str]  # machine, section
Truth = dict[Place, dict[str, tuple[str, bool]]]  # file name -> domain, faulty
Edition = Literal[2020, 2021, 2022]  # 2022's rules still hold

_FILE = re.compile(r"(?P<machine>.+)_(?P<kind>section|id)_(?P<section>\d+)(?P<rest>_.*)?")
_ID = re.compile(r"(?:^|_)id_\d+_")
_FOLDERS_OF_2021 = ("source_test", "target_test")
_LIST_OF_2020 = "eval_data_list.csv"
_DELIMITER = re.compile(r"""\.[A-Za-z]\w{1,3}"? *([,;\t])""")  # what follows a recording's name


def write(folder: Path, place: Place, rows: Sequence[tuple[Path | str, float, bool]]) -> None:
    """One section's clips, scores and decisions. Clips of DCASE 2020 or 2021 also get that evaluator's files."""
    files = defaultdict(list)
    for clip, score, flagged in rows:
        for stem in _stems(Path(clip), *place):
            files[f"anomaly_score_{stem}.csv"].append((readable(Path(clip).name), score))
            files[f"decision_result_{stem}.csv"].append((readable(Path(clip).name), int(flagged)))
    for name, table in files.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(table)


def _stems(clip: Path, machine: str, section: str) -> Iterator[str]:
    yield f"{machine}_section_{section}_test"
    if clip.parent.name in _FOLDERS_OF_2021:
        yield f"{machine}_section_{section}_{clip.parent.name}"
    elif _ID.search(clip.name):
        yield f"{machine}_id_{section}"


def edition(folder: Path) -> Edition:
    """The year whose evaluator has a file here for every section."""
    files = [found for _, found in _files(folder, "anomaly_score_")]
    of_year: dict[Edition, list[re.Match[str]]] = {
        2020: [file for file in files if file["kind"] == "id"],
        2021: [file for file in files if (file["rest"] or "")[1:] in _FOLDERS_OF_2021],
    }
    return next((year for year, own in of_year.items() if set(map(_place, own)) == set(map(_place, files))), 2022)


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
            if label := known.get(name) or _label_in(name):
                decision = decisions.get(place, {}).get(name)
                found[place].append(Answer(*label, score, None if decision is None else bool(decision)))
    return found


def ground_truth(folder: Path) -> Truth:
    """An evaluator's folder, its `ground_truth_data`, or DCASE 2020's list."""
    if listed := next((path for path in (folder, folder / _LIST_OF_2020) if path.is_file()), None):
        return _listed_truth(listed)
    labels = next((f for f in (folder / "ground_truth_data", folder) if any(f.glob("ground_truth_*.csv"))), None)
    if labels is None:
        raise Refusal(
            f"There is no ground_truth_*.csv in {folder}. Name what holds ground_truth_data or {_LIST_OF_2020}."
        )
    domains = _tables(labels.resolve().parent / "ground_truth_domain", "ground_truth_")
    return {
        place: {name: (_domain(name, domains.get(place, {})), bool(value)) for name, value in table.items()}
        for place, table in _tables(labels, "ground_truth_").items()
    }


def _listed_truth(path: Path) -> Truth:
    """A line with a machine type, and after it one for each clip: its name, its true name and its label."""
    truth: Truth = {}
    machine = None
    for line, cells in _rows(path):
        if len(cells) == 1:
            machine = cells[0]
        elif machine and len(cells) > 2 and cells[2] in ("0", "1") and (section := Name.of(cells[0]).section):
            truth.setdefault((machine, section), {})[cells[0]] = (SOURCE, cells[2] == "1")
        else:
            raise Refusal(
                f"{path.name}, line {line}, is not as in DCASE 2020's {_LIST_OF_2020}. Name that, or a folder."
            )
    return truth


def _domain(name: str, table: dict[str, float]) -> str:
    return "target" if table.get(name) else Name.of(name).domain or SOURCE


def _label_in(file_name: str) -> tuple[str, bool] | None:
    name = Name.of(file_name)
    return (name.domain or SOURCE, name.label == "anomaly") if name.label else None


def _files(folder: Path, prefix: str) -> list[tuple[Path, re.Match[str]]]:
    paths = sorted(folder.glob(f"{prefix}*.csv"))
    return [(path, found) for path in paths if (found := _FILE.fullmatch(path.stem.removeprefix(prefix)))]


def _place(file: re.Match[str]) -> Place:
    return file["machine"], file["section"]


def _tables(folder: Path, prefix: str) -> dict[Place, dict[str, float]]:
    tables: dict[Place, dict[str, float]] = {}
    for path, found in _files(folder, prefix):
        table = tables.setdefault(_place(found), {})
        for name, value in _table(path).items():
            if table.setdefault(name, value) != value:
                raise Refusal(f"{path.name} and another file of its section disagree on {name}. Remove one of them.")
    return tables


def _table(path: Path) -> dict[str, float]:
    table = {}
    for line, cells in _rows(path):
        try:
            name, text = cells
            value = float(text.replace(",", "."))
        except ValueError:
            name, value = "", math.nan
        if not math.isfinite(value) or name in table or {";", "\t"} & set(name):
            raise Refusal(
                f"{path.name}, line {line}: cannot use {','.join(cells)[:80]!r}. Write each clip once, "
                "as <wav name>,<number>, with no header."
            )
        table[name] = value
    return table


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells, also as spreadsheets save them: in UTF-16, or with semicolons or tabs."""
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", "replace")
    delimiter = found[1] if (found := _DELIMITER.search(text)) else ","
    for line, row in enumerate(csv.reader(text.splitlines(), delimiter=delimiter), 1):
        if cells := [cell.strip() for cell in row if cell.strip()]:
            yield line, cells
