import re

from support import ROOT


def test_the_map_of_steps_names_every_script_and_no_other():
    named = set(re.findall(r"`(\w+\.(?:py|sh))`", (ROOT / "steps/README.md").read_text())) - {"run.sh"}
    assert named == {path.name for pattern in ("*.py", "*.sh") for path in (ROOT / "steps").glob(pattern)}


def test_the_map_of_the_code_names_every_package_and_only_files_that_exist():
    page, library = (ROOT / "docs/code.md").read_text(), ROOT / "steps/eigenvox"
    assert all(f"{path.parent.name}/`" in page for path in library.glob("*/**/__init__.py"))
    files = [path.as_posix() for folder in ("steps", "tests", "local") for path in (ROOT / folder).rglob("*.py")]
    for name in re.findall(r"`([\w/]+\.py)`", page):
        assert any(file.endswith(f"/{name}") for file in files), name
