"""`assets`: the plant's machines and sections from a spreadsheet, or into one."""

from pathlib import Path
from typing import Annotated

import typer

from gateway.errors import Refusal
from gateway.remote import connect
from gateway.terminal import complain, say


def assets(
    file: Annotated[Path, typer.Argument(help="A CSV or XLSX file with a row for each section.")],
    preview: Annotated[bool, typer.Option("--preview", help="Only say what would change.")] = False,
    export: Annotated[bool, typer.Option("--export", help="Write the plant into FILE, as a template.")] = False,
) -> None:
    """Add and change machines and sections from an asset list. If any row is bad, nothing changes."""
    from gateway.client import Rejected

    client = connect()
    if export:
        if file.exists():
            raise Refusal(f"{file} exists, and is never overwritten. Choose another name.")
        file.write_bytes(client.download("/admin/assets", format="xlsx" if file.suffix.lower() == ".xlsx" else "csv"))
        say(f"Wrote {file}.")
        return
    try:
        outcome = client.request("POST", "/admin/assets", content=file.read_bytes(), params={"preview": preview})
    except Rejected as rejection:
        if not (rows := rejection.facts.get("rows")):
            raise
        for row in rows:
            complain("Row {row}: {message}".format(**row))
        raise Refusal("Nothing was changed. Correct these rows, and send the list again.") from None
    for change in outcome["changes"]:
        place = " / ".join(filter(None, (change["machine"], change["section"])))
        say(f"Row {change['row']}: {change['action']} {place}: {change['text']}".rstrip(": "))
    for warning in outcome["warnings"]:
        complain(warning)
    say(outcome["summary"])
