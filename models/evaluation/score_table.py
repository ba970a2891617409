"""Sections' figures as a table of percentages."""

from statistics import fmean

from models.evaluation.dcase_files import Place
from models.scoring.metrics import Figures


def rows(sections: dict[Place, Figures]) -> list[list[str]]:
    """A header, a row for each section, and the arithmetic means."""
    values = {
        place: {f"AUC {domain}": auc for domain, auc in figures.auc.items()}
        | {"pAUC": figures.pauc}
        | {f"false alarms {domain}": share for domain, share in figures.false_alarms.items()}
        | ({} if figures.recall is None else {"recall": figures.recall})
        for place, figures in sections.items()
    }
    columns = list(dict.fromkeys(name for row in sorted(values.values(), key=len, reverse=True) for name in row))
    values["mean", ""] = {name: fmean(row[name] for row in values.values() if name in row) for name in columns}
    body = [
        [*place, *(f"{100 * row[name]:.2f}" if name in row else "-" for name in columns)]
        for place, row in values.items()
    ]
    return [["machine", "section", *columns], *body]
