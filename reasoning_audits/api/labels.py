"""Checks a run's scorer against people's labels."""

from typing import Any

from reasoning_audits.analysis.label_sheet import LabelSheet
from reasoning_audits.core.io.files import Location, as_path


def export_labels(run: Location, out: Location, *, unscorable: bool = False) -> int:
    """Writes a sheet for people to label, as `labels export` does. Returns its number of rows."""
    return LabelSheet(as_path("The run", run)).export(as_path("out", out), unscorable)


def import_labels(run: Location, sheet: Location, *, settle: bool = False) -> dict[str, Any]:
    """Reads the filled-in sheet, and returns what `labels import --json` prints."""
    labels = LabelSheet(as_path("The run", run))
    imported = labels.read(as_path("The sheet", sheet))
    return imported.to_json(settled=labels.settle(imported) if settle else 0)
