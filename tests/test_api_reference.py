import runpy
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def test_reference_is_current():
    expected = runpy.run_path(str(DOCS / "make_api.py"))["pages"]()
    found = {page.name: page.read_text("utf-8") for page in (DOCS / "api").glob("*.md")}
    stale = [name for name in {*expected, *found} if expected.get(name) != found.get(name)]
    assert not stale, "run: python docs/make_api.py"
