"""Croissant 1.0 metadata over the Parquet tables, with a dataset card, and the same tables as CSV."""

import re
from datetime import date
from typing import Any

from aqa_pipeline.base.files import write_json
from aqa_pipeline.base.tables import write_rows
from aqa_pipeline.dataset.formats import Export
from aqa_pipeline.dataset.formats.huggingface import licence_url, meanings, write_card, write_parquet
from aqa_pipeline.dataset.formats.npy import FEATURES_FOLDER, FILE_COLUMN
from aqa_pipeline.dataset.schema import COLUMN_TYPES
from aqa_pipeline.dataset.summary import describe

_DATA_TYPES = {str: "sc:Text", float: "sc:Float", int: "sc:Integer", bool: "sc:Boolean"}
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
    contents, columns = export.contents, meanings(export)
    labels = (
        label | {FILE_COLUMN: f"{FEATURES_FOLDER}/{export.stems[label['clip_id']]}.npy"}
        for label in contents.cells("labels")
    )
    write_rows(export.folder / "labels.csv", list(columns["labels"]), labels)
    write_card(export, write_parquet(export), columns)
    write_json(export.folder / "croissant.json", _metadata(export, columns))
    return ["labels.csv", *export.write_csv("pairs", "elements")]


def _metadata(export: Export, tables: dict[str, dict[str, str]]) -> dict[str, Any]:
    name = export.contents.attributes.get("name") or "dataset"
    files = [_file_set(f"{table}-files", f"{table}/*.parquet", "application/x-parquet") for table in tables]
    if export.features:
        files.append(_file_set("features", f"{FEATURES_FOLDER}/*.npy", "application/x-npy"))
    facts = [f"{name}: labelled clips for action quality assessment", *describe(export.contents)]
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:200],
        "description": " ".join(f"{fact}." for fact in facts),
        "version": "1.0.0",
        "license": licence_url(export.license) or export.license or "unknown",
        "url": export.url or "README.md",  # relative to this file, until the dataset has a page of its own
        "creator": {"@type": "sc:Organization", "name": export.creator or f"The authors of {name}"},
        "datePublished": date.today().isoformat(),
        "distribution": files,
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": table,
                "name": table,
                "field": [_field(table, column, meaning) for column, meaning in columns.items()],
            }
            for table, columns in tables.items()
        ],
    }


def _file_set(name: str, pattern: str, encoding: str) -> dict[str, str]:
    return {"@type": "cr:FileSet", "@id": name, "name": name, "encodingFormat": encoding, "includes": pattern}


def _field(table: str, column: str, meaning: str) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        "@id": f"{table}/{column}",
        "name": column,
        "description": meaning,
        "dataType": _DATA_TYPES[COLUMN_TYPES.get(column, str)],
        "source": {"fileSet": {"@id": f"{table}-files"}, "extract": {"column": column}},
    }
