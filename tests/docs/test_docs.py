"""The programs of this manual and of earlier ones build and run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from harness import BIN, run

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    for page in PAGES:
        if page.stem == "cpp-parquet":
            continue  # It needs Apache Arrow, so tests/parquet runs it.
        found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
        for number, code in enumerate(found):
            yield pytest.param(f"{page.stem}-{number}", code, id=f"{page.stem}-{number}")


@pytest.fixture
def folder(tmp_path):
    """Where a program runs. It may read README.md, or its first argument."""
    (tmp_path / "README.md").write_bytes(PAGES[0].read_bytes())
    return tmp_path


@pytest.mark.parametrize(("name", "code"), list(blocks("cpp")))
def test_cpp_program_runs(name, code, folder):
    assert "int main(" in code, "a fragment cannot be built; mark it as text"
    assert run(BIN / f"docs-{name}", "README.md", cwd=folder).returncode == 0


@pytest.mark.parametrize(("name", "code"), list(blocks("python")))
def test_python_program_runs(name, code, folder):
    script = folder / f"{name}.py"
    script.write_text(code)
    assert run(BIN / "relight", "submit", script, "README.md", cwd=folder).returncode == 0


def old_programs():
    """Each with the name that it is built under, which is that of the first with the same code."""
    names = {block.values[1]: block.values[0] for block in blocks("cpp")}
    for manual in sorted(ROOT.glob("tests/compat/*/manual.md")):
        for language in ("cpp", "python"):
            pattern = rf"^```{language}\n(.*?)^```\n\n```text\n(.*?)^```"
            for number, found in enumerate(re.findall(pattern, manual.read_text(), re.M | re.S)):
                own = f"{manual.parent.name}-{number}"
                name = names.setdefault(found[0], own)
                yield pytest.param(language, name, *found, id=f"{language}-{own}")


@pytest.mark.parametrize(("language", "name", "code", "output"), list(old_programs()))
def test_program_of_an_earlier_release_prints_the_same(language, name, code, output, tmp_path):
    (tmp_path / "program.py").write_text(code)
    command = [f"docs-{name}"] if language == "cpp" else ["relight", "submit", "program.py"]
    printed = run(*command, ROOT / "tests/compat/words.txt", cwd=tmp_path).stdout
    assert sorted(printed.splitlines()) == sorted(output.splitlines())


def anchors(page):
    """The names by which a link can lead to the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    def exists(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"[^[]\]\((?!\w+://)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not exists(*link)] == []
