"""The formats of labels and features, a file for each. It both reads and writes its format."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aqa_pipeline.base.tables import write_rows

if TYPE_CHECKING:  # it loads h5py and pandas, and `status` looks for label files
    from aqa_pipeline.dataset.hdf5 import Contents, FeatureFile


@dataclass(frozen=True)
class Export:
    """What a format's writer is given. The writer returns the names of the files that `import` should read."""

    contents: "Contents"
    features: "FeatureFile | None"  # None if they are left out
    folder: Path
    stems: Mapping[str, str]  # by clip id: the name of its .npy file, without that suffix
    license: str | None = None
    url: str | None = None
    creator: str | None = None

    def write_csv(self, *names: str) -> list[str]:
        """Those of the named tables that have rows."""
        tables = {name: table for name, table in self.contents.tables.items() if name in names}
        for name, table in tables.items():
            write_rows(self.folder / f"{name}.csv", list(table.columns), self.contents.cells(name))
        return [f"{name}.csv" for name in tables]
