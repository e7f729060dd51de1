"""A folder to publish: CSV tables, a dataset card and Croissant 1.0 metadata."""

import json
import re
from typing import Any

from aqa_pipeline.base.files import file_sha256, write_bytes, write_json
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.dataset.formats.gdlt import Export
from aqa_pipeline.dataset.formats.npy import FEATURES_FOLDER, FILE_COLUMN
from aqa_pipeline.dataset.pages import render
from aqa_pipeline.dataset.schema import COLUMN_TYPES, TABLES
from aqa_pipeline.dataset.summary import describe

_FILE_MEANING = "The clip's features: a NumPy array of float32, segments by channels"
_DATA_TYPES = {str: "sc:Text", float: "sc:Float", int: "sc:Integer", bool: "sc:Boolean"}
_FORMULA = r"'*\s*[=+\-@]"  # such text has an apostrophe before it in our CSV files
_TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}


def write_croissant(export: Export) -> list[str]:
    contents = export.contents
    labels = (
        label | {FILE_COLUMN: f"{FEATURES_FOLDER}/{export.stems[label['clip_id']]}.npy"}
        for label in contents.cells("labels")
    )
    write_rows(export.folder / "labels.csv", [*contents.labels.columns, FILE_COLUMN], labels)
    names = ["labels.csv", *export.write_csv("pairs", "elements")]
    meanings = {
        table: {name: field.description or "" for name, field in TABLES[table].model_fields.items()}
        for table in contents.tables
    }
    meanings["labels"][FILE_COLUMN] = _FILE_MEANING
    name = contents.attributes.get("name") or "dataset"
    card = render(
        "card.md",
        name=name,
        license=export.license,
        labels=contents.labels,
        facts=describe(contents),
        left_out=json.loads(contents.attributes.get("left_out", "{}")),
        recipe=contents.recipe,
        meanings=meanings,
    )
    write_bytes(export.folder / "README.md", card.encode())
    write_json(export.folder / "croissant.json", _metadata(export, name, meanings))
    return names


def _metadata(export: Export, name: str, meanings: dict[str, dict[str, str]]) -> dict[str, Any]:
    files = [
        {
            "@type": "cr:FileObject",
            "@id": f"{table}.csv",
            "name": f"{table}.csv",
            "contentUrl": f"{table}.csv",
            "encodingFormat": "text/csv",
            "sha256": file_sha256(export.folder / f"{table}.csv"),
        }
        for table in meanings
    ]
    features = {
        "@type": "cr:FileSet",
        "@id": "features",
        "name": "features",
        "description": _FILE_MEANING,
        "encodingFormat": "application/x-npy",
        "includes": f"{FEATURES_FOLDER}/*.npy",
    }
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:200],
        "description": " ".join(
            [f"{name}: video features and labels for action quality assessment."]
            + [f"{fact}." for fact in describe(export.contents)]
        ),
        "version": "1.0.0",
        **({"license": export.license} if export.license else {}),
        "distribution": [*files, features],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": table,
                "name": table,
                "field": [_field(export, table, column, meaning) for column, meaning in columns.items()],
            }
            for table, columns in meanings.items()
        ],
    }


def _field(export: Export, table: str, column: str, meaning: str) -> dict[str, Any]:
    kind = COLUMN_TYPES.get(column, str)
    source: dict[str, Any] = {"fileObject": {"@id": f"{table}.csv"}, "extract": {"column": column}}
    values = export.contents.tables[table].get(column)
    # Only where needed: a reader may take a column of digits for numbers, which a pattern cannot be applied to.
    if kind is str and values is not None and values.str.match(_FORMULA).any():
        source["transform"] = {"regex": f"^(?:'(?={_FORMULA}))?([\\s\\S]*)$"}
    return {
        "@type": "cr:Field",
        "@id": f"{table}/{column}",
        "name": column,
        "description": meaning,
        "dataType": _DATA_TYPES[kind],
        "source": source,
    }
