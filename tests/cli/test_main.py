import re

import pytest

import aqa_pipeline
from docs.write_commands import PAGE, reference
from tests.processes import ROOT, run_python


def test_help_imports_nothing_heavy():
    result = run_python("-X", "importtime", "-m", "aqa_pipeline", "--help")
    assert "align-scores" in result.stdout
    assert not re.findall(r"\| +(torch|pandas|h5py|av|cv2)$", result.stderr, re.MULTILINE)


def test_unusable_input_gives_a_message_and_status_2(cli, tmp_path):
    result = cli("run", "-m", tmp_path / "none.yaml")
    assert result.exit_code == 2
    assert "aqa-pipeline init DIR" in result.output


def test_an_output_folder_that_cannot_be_made_gives_no_traceback(cli, tmp_path):
    (tmp_path / "m.yaml").write_text("name: x\noutput: m.yaml/work\ncompetitions: []")
    result = cli("ingest", "-m", tmp_path / "m.yaml")
    assert result.exit_code == 2
    assert "m.yaml/work" in result.output


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run `make docs`"


@pytest.mark.parametrize("name", aqa_pipeline.__all__)
def test_each_public_name_exists_and_is_in_the_manual(name):
    assert getattr(aqa_pipeline, name).__doc__
    assert f"`{name}" in (ROOT / "docs" / "python.md").read_text()


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_manual_has_no_broken_links():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text())]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("words", [("-v", "review", "merge"), ("review", "merge", "--verbose")])
def test_verbose_shows_the_traceback_for_that_command_alone(cli, tmp_path, words):
    assert "in load_manifest" in cli(*words, "-m", tmp_path / "none.yaml").output
    assert "Traceback" not in cli("review", "merge", "-m", tmp_path / "none.yaml").output
