"""What each study listed, kept beside the runs so that its report can be redrawn."""

import json
import logging
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from imvc.bench.plan.selection import LAST
from imvc.bench.plan.spec import digest
from imvc.bench.store.files import write_text
from imvc.bench.store.store import Store

log = logging.getLogger("imvc")


@dataclass(frozen=True)
class StudyRecord:
    kind: str
    name: str | None
    command: str
    slots: list[dict[str, Any]]
    names_its_rows: bool = False
    select: str = LAST.name
    metric: str = "acc"
    searches: list[dict[str, Any]] = field(default_factory=list)
    sources: list[dict[str, Any]] = field(default_factory=list)
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())


def write_study(store: Store, study: StudyRecord) -> None:
    # An edited study gets a new record. The old one still says what its runs were made for.
    files = [source["files"][0].get("near") for source in study.sources]
    key = digest([study.kind, study.slots, *filter(None, [study.name, study.searches, files])])
    write_text(store.root / "studies" / f"{key}.json", json.dumps(asdict(study)) + "\n")


def read_studies(store: Store) -> list[StudyRecord]:
    """The newest first."""
    studies, known = [], {each.name for each in fields(StudyRecord)}
    for path in sorted(store.root.glob("studies/[!._]*.json")):
        try:
            stored = json.loads(path.read_bytes())
            studies.append(StudyRecord(**{key: stored[key] for key in known if key in stored}))
        except (ValueError, TypeError):
            log.warning("%s is damaged and is left out. Its command writes it again.", path)
    return sorted(studies, key=lambda study: study.started_at, reverse=True)
