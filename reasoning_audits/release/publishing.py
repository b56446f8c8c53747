"""Publishing from start to finish. Nothing is staged or uploaded unless the checks pass."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from reasoning_audits.release.checking import Checks, check
from reasoning_audits.release.dataset import Dataset
from reasoning_audits.release.progress import Progress
from reasoning_audits.release.sources import DataLocation
from reasoning_audits.release.staging import Files, files_to_publish, require_empty, stage
from reasoning_audits.release.uploading import require_token, require_usable_name, upload


@dataclass(frozen=True, slots=True)
class Publication:
    repository: str
    files: Files
    private: bool
    checks: Checks
    address: str | None
    """None if nothing was uploaded."""

    def upload_command(self, staged: Path) -> list[str]:
        command = ["hf", "upload", self.repository, str(staged), ".", "--repo-type", "dataset"]
        return [*command, "--delete", "data/*", *(["--private"] if self.private else [])]


def publish(
    repository: str,
    data: DataLocation,
    *,
    public: bool,
    dry_run: bool,
    stage_in: Path | None,
    progress: Progress,
) -> Publication:
    """With `dry_run` or `stage_in`, it uploads nothing."""
    is_release = data is None
    private = not (is_release or public)
    # The probes take a while, so whatever else can go wrong comes first.
    require_usable_name(repository)
    if stage_in:
        require_empty(stage_in)
    token = None if dry_run or stage_in else require_token()
    dataset = Dataset(data)
    files = files_to_publish(dataset, is_release)

    checks = check(dataset, None, progress)
    address = None
    if checks.passed and stage_in:
        stage(files, stage_in)
    elif checks.passed and token:
        with TemporaryDirectory() as folder:
            stage(files, Path(folder))
            address = upload(Path(folder), repository, private, token, progress)
    return Publication(repository, files, private, checks, address)
