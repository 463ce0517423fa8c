import inspect
import re
from operator import attrgetter

import pytest

import particleq
from particleq.sources import PROJECT

PAGES = [PROJECT / "README.md", PROJECT / "config/README.md", *sorted(PROJECT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", ["train", "start", "experiment", "compare", "Comparison.plot"])
def test_a_signature_can_be_looked_up(name):
    assert inspect.signature(attrgetter(name)(particleq)).parameters
