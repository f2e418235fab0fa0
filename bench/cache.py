"""What the search for the peers' best settings found, kept between runs. It holds no times."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

FILE = Path(__file__).resolve().parents[1] / ".benchmarks" / "peer-settings.json"


def _read() -> dict[str, Any]:
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def _write(entries: dict[str, Any]) -> None:
    FILE.parent.mkdir(exist_ok=True)
    draft = FILE.with_suffix(".tmp")
    draft.write_text(json.dumps(entries, indent=1))
    draft.replace(FILE)


def remembered(workload: str, search: Callable[[], Any]) -> Any:
    """Return the entry for a workload, calling `search` if there is none yet."""
    if workload not in _read():
        found = search()
        _write(_read() | {workload: found})
    return _read()[workload]


def forget(workload: str) -> None:
    """Drop the entry for a workload."""
    _write({name: entry for name, entry in _read().items() if name != workload})
