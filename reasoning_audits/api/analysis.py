"""Compares runs, and reports on them."""

import io
from collections.abc import Iterable
from pathlib import Path

from reasoning_audits.analysis.comparison import Comparison, compare_runs
from reasoning_audits.analysis.report.writing import write_report
from reasoning_audits.core.errors import UsageError
from reasoning_audits.core.io.files import Location, as_path


def compare(*runs: Location | Iterable[Location], score: str | None = None) -> Comparison:
    """Tests every pair of runs on the rows that all of them scored, with Holm's correction.

    Each run is a `Run`, a run folder, or a folder of runs. `score` names a part score, such as
    `lenient_correct`, to compare in place of the accuracy.
    """
    if not isinstance(score, str | None):
        raise UsageError(f"score must be the name of a part score, not {score!r}.")
    return compare_runs([path for each in runs for path in _paths(each)], score)


def report(
    runs: Location | Iterable[Location],
    out: Location | None = None,
    *,
    format: str | None = None,
    plots: Location | None = None,
) -> str | None:
    """Writes a report to `out`, or returns its text if there is a `format` and no `out`.

    The format is `html`, `markdown`, `latex` or `csv`, and by default follows the ending of `out`.
    `plots` names a folder for each plot as PDF and PNG.
    """
    if not isinstance(format, str | None):
        raise UsageError(f"format must be a name, such as 'markdown', not {format!r}.")
    if not (paths := _paths(runs)):
        raise UsageError("There is nothing to report on. Name a run, or a list of them.")
    folder = None if plots is None else as_path("plots", plots)
    if out is None and format:
        text = io.StringIO(newline="")
        write_report(paths, text, format, folder)
        return text.getvalue()
    write_report(paths, None if out is None else as_path("out", out), format, folder)
    return None


def _paths(runs: Location | Iterable[Location]) -> list[Path]:
    several = runs if isinstance(runs, Iterable) and not isinstance(runs, str | bytes) else [runs]
    return [as_path("A run", each) for each in several]
