"""Everything in a dataset.h5 but its features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from aqa_pipeline.base.errors import AqaError
from aqa_pipeline.base.progress import progress_bar
from aqa_pipeline.base.records import Record
from aqa_pipeline.dataset.hdf5 import ClipFeatures, FeatureFile, Recipe, write_feature_file
from aqa_pipeline.dataset.schema import SCORE_PARTS, Element, Label, Pair

# Whole numbers that may be unknown are floats, so that they can be NaN.
COLUMN_TYPES: dict[str, type] = {
    **dict.fromkeys((*SCORE_PARTS, "attempt", "day", "page", "start", "end", "dv"), float),
    "reviewed": bool,
    "corrected": bool,
    "fold": int,
}
_DECIMALS = 6  # as in our CSV files, so that an export loses nothing


@dataclass
class Contents:
    labels: pd.DataFrame
    pairs: pd.DataFrame
    elements: pd.DataFrame
    recipe: Recipe
    attributes: dict[str, str]

    @classmethod
    def of_rows(
        cls,
        labels: Sequence[Label],
        pairs: Sequence[Pair],
        elements: Sequence[Element],
        recipe: Recipe,
        attributes: dict[str, str],
    ) -> Self:
        """Labels and elements are sorted, so that the order of the files they came from does not matter."""
        return cls(
            table_of(Label, sorted(labels, key=lambda label: label.clip_id)),
            table_of(Pair, pairs),
            table_of(Element, sorted(elements, key=lambda element: (element.clip_id, element.start, element.end))),
            recipe,
            attributes,
        )

    @classmethod
    def read(cls, file: FeatureFile) -> Self:
        labels, pairs, elements = file.table("labels"), file.table("pairs"), file.table("elements")
        if labels is None:
            raise AqaError(f"{file.path}: it has features but no labels. `build` and `import` make a dataset.")
        return cls(
            _typed(Label, labels),
            _typed(Pair, pairs),
            _typed(Element, elements),
            file.recipe,
            {name: text for name, text in file.attributes.items() if name != "recipe" and isinstance(text, str)},
        )

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that have rows, by name."""
        tables = {"labels": self.labels, "pairs": self.pairs, "elements": self.elements}
        return {name: table for name, table in tables.items() if len(table)}

    def label_rows(self) -> list[Label]:
        return [Label.model_validate(cells) for cells in known_cells(self.labels)]

    def write(self, path: Path, clips: Iterable[ClipFeatures]) -> None:
        """`clips` is consumed one at a time, so only one clip's features are ever in memory."""
        with progress_bar(f"Writing {path.name}", len(self.labels)) as advance:

            def counting() -> Iterator[ClipFeatures]:
                for clip in clips:
                    yield clip
                    advance(1)

            write_feature_file(path, self.recipe, counting(), self.tables, self.attributes)


def known_cells(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each row without its unknown values."""
    columns = list(table.columns)
    for values in zip(*(table[column].tolist() for column in columns), strict=True):
        yield {column: value for column, value in zip(columns, values, strict=True) if value == value and value != ""}


def table_of(model: type[Record], rows: Sequence[Record]) -> pd.DataFrame:
    return _typed(model, pd.DataFrame([vars(row) for row in rows]))


def _typed(model: type[Record], table: pd.DataFrame | None) -> pd.DataFrame:
    """The model's columns, each of its type; one that the table lacks is unknown throughout."""
    full = (pd.DataFrame() if table is None else table).reindex(columns=list(model.model_fields))
    for column in full:
        kind = COLUMN_TYPES.get(str(column), str)
        values = full[column].astype(object)
        full[column] = values.astype(float).round(_DECIMALS) if kind is float else values.fillna(kind()).astype(kind)
    return full
