"""Reading what was saved."""

import os
from typing import Any

from .._base.public import public
from .._results import saved_fits
from .._results.model import Model
from .._results.storage import from_record, read_record
lazy from .._results.stacks import ManyFits


@public
def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Model` or the `ManyFits` that its `save` wrote. Nothing in the file is run."""
    return read_record(path, _restore)


def _restore(record: Any) -> Model | ManyFits:
    if isinstance(record, dict) and record.get("format") == saved_fits.FORMAT:
        return ManyFits(**saved_fits.from_record(record))
    return Model(**from_record(record))
