"""Sections' figures as tables of percentages."""

from collections.abc import Callable, Iterable
from statistics import fmean, harmonic_mean

from models.evaluation.dcase_files import Edition, Place
from models.scoring.metrics import Figures, official_score

Table = list[list[str]]  # a header, and rows whose first two cells are names
_Values = dict[Place, dict[str, float]]


def tables(sections: dict[Place, Figures]) -> dict[str, Table]:
    """By title. The second is laid out as Gou et al.'s results are, and the third holds Tachioka's."""
    official = {
        place: {f"AUC {domain}": auc for domain, auc in figures.auc.items()} | {"pAUC": figures.pauc}
        for place, figures in sections.items()
    }
    rows = {place: official[place] | _rates(figures) for place, figures in sections.items()}
    found = {
        "Each domain's normal clips against all faults": rows | {("mean", ""): _means(rows.values(), fmean)},
        "Harmonic means by machine type": _by_type(official, {"all": ""}),
    }
    if len(domains := sorted({domain for figures in sections.values() for domain in figures.within})) > 1:
        within = {
            place: {
                f"{name} {domain}": value
                for domain, areas in figures.within.items()
                for name, value in zip(("AUC", "pAUC"), areas, strict=True)
            }
            for place, figures in sections.items()
        }
        means = _by_type(within, {f"both {domain}": f" {domain}" for domain in domains})
        found["Each domain's normal clips against its own faults"] = within | means
    return {title: _table(values) for title, values in found.items()}


def headline(sections: dict[Place, Figures], edition: Edition) -> str:
    """The score by the rule of the year whose files these are."""
    if edition == 2020:
        types = [[f for place, f in sections.items() if place[0] == name] for name in {p[0] for p in sections}]
        auc = fmean(fmean(fmean(f.auc.values()) for f in members) for members in types)
        pauc = fmean(fmean(f.pauc for f in members) for members in types)
        both = f"AUC {100 * auc:.2f} and pAUC {100 * pauc:.2f}"
        return f"Mean of DCASE 2020's {both} (%): {50 * (auc + pauc):.2f}"
    values = [value for figures in sections.values() for areas in figures.within.values() for value in areas]
    if edition == 2021 and values:
        return f"DCASE 2021's official score (%): {100 * harmonic_mean(values):.2f}"
    return f"Official score (%): {100 * official_score(list(sections.values())):.2f}"


def _rates(figures: Figures) -> dict[str, float]:
    rates = {f"false alarms {domain}": share for domain, share in figures.false_alarms.items()}
    return rates | ({} if figures.recall is None else {"recall": figures.recall})


def _by_type(values: _Values, totals: dict[str, str]) -> _Values:
    """Harmonic means of each column, and for each total, of all the columns whose names have its ending."""
    found = {}
    for machine in [*dict.fromkeys(machine for machine, _ in values), None]:
        rows = [row for place, row in values.items() if machine in (place[0], None)]
        pooled = {
            total: [value for row in rows for name, value in row.items() if name.endswith(ending)]
            for total, ending in totals.items()
        }
        means = {total: harmonic_mean(members) for total, members in pooled.items() if members}
        found[machine or "all", "hmean"] = _means(rows, harmonic_mean) | means
    return found


def _columns(rows: Iterable[dict[str, float]]) -> list[str]:
    return list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))


def _means(rows: Iterable[dict[str, float]], mean: Callable[[list[float]], float]) -> dict[str, float]:
    rows = list(rows)
    return {name: mean([row[name] for row in rows if name in row]) for name in _columns(rows)}


def _table(values: _Values) -> Table:
    columns = _columns(values.values())
    body = [
        [*place, *(f"{100 * row[name]:.2f}" if name in row else "-" for name in columns)]
        for place, row in values.items()
    ]
    return [["machine", "section", *columns], *body]
