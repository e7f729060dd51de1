"""Input past a limit is refused, in a process that could not hold it."""

import json
import zipfile

import pytest

from aqa_pipeline.base import limits
from tests.processes import run_python

READ_EACH = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from pathlib import Path
from aqa_pipeline import AqaError
from aqa_pipeline.base.clip_lists import read_finegym
from aqa_pipeline.base.tables import read_rows
from aqa_pipeline.pipeline.manifest import load_manifest
messages = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        {".yaml": load_manifest, ".json": read_finegym}.get(path.suffix, lambda path: read_rows(path, ["a"]))(path)
    except AqaError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""


def write_workbook(path, rows_xml):
    from openpyxl import Workbook

    Workbook().save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    members["xl/worksheets/sheet1.xml"] = (
        f'<worksheet xmlns="{namespace}"><sheetData>{rows_xml}</sheetData></worksheet>'
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("too-much")
    for name in ("huge.csv", "huge.yaml", "huge.json"):
        with (folder / name).open("wb") as file:
            file.truncate(4096 * limits.MIB)
    aliases = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 10}]\n" for level in range(12))
    (folder / "aliases.yaml").write_text(f"a0: &a0 [x]\n{aliases}")
    (folder / "deep.yaml").write_text("name: " + "[" * 500 + "]" * 500)
    (folder / "deep.json").write_text("[" * 100_000)
    (folder / "long.csv").write_text("a\n" * (limits.TABLE_ROWS + 2))
    (folder / "wide.csv").write_text("a" + ",b" * 20_000_000)
    (folder / "sparse.csv").write_text("a" + "," * 10_000 + "\nx" * 500_000)
    write_workbook(folder / "packed.xlsx", " " * (limits.TABLE_BYTES + 1))
    write_workbook(folder / "far.xlsx", '<row r="900000000"><c r="A900000000"><v>1</v></c></row>')
    result = run_python("-c", READ_EACH, folder)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("huge.csv", "limit of 128 MiB"),
        ("huge.json", "limit of 128 MiB"),
        ("huge.yaml", "limit of 8 MiB"),
        ("aliases.yaml", "aliases expanded"),
        ("deep.yaml", "limit of 32 levels"),
        ("deep.json", "nested too deeply"),
        ("long.csv", "limit of 1,000,000 rows"),
        ("wide.csv", "limit of 256 columns"),
        ("sparse.csv", "limit of 256 columns"),
        ("packed.xlsx", "limit of 128 MiB"),
        ("far.xlsx", "limit of 1,000,000 rows"),
    ],
)
def test_the_refusal_names_the_limit(messages, name, cause):
    assert cause in messages[name]
