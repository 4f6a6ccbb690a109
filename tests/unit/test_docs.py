"""Links in the Markdown, and the pages that the source names, lead somewhere."""

import re
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from support.machine import CHECKOUT
from support.tree import checkout_files

# Samples are files as an earlier release wrote them.
FILES = [CHECKOUT / name for name in checkout_files() if not name.startswith("tests/samples/")]
PAGES = {path: MarkdownIt("js-default").parse(path.read_text("utf-8")) for path in FILES if path.suffix == ".md"}


def links(page):
    inline = (child for token in PAGES[page] for child in token.children or ())
    urls = (urlsplit(url) for token in inline if (url := token.attrs.get("href") or token.attrs.get("src")))
    return [url for url in urls if not url.scheme]


def destination(page, url):
    return (page.parent / unquote(url.path)).resolve() if url.path else page


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = PAGES.get(page, [])
    headings = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def test_every_relative_link_and_anchor_exists():
    found = [(page, url) for page in PAGES for url in links(page)]
    assert found
    broken = [(page, url) for page, url in found if not leads_somewhere(destination(page, url), url.fragment)]
    assert [f"{page.relative_to(CHECKOUT)}: {url.geturl()}" for page, url in broken] == []


def test_every_page_that_the_source_names_exists():
    named = [
        (path, page, anchor)
        for path in FILES
        for page, anchor in re.findall(
            r"(?<![\w./-])((?:engine/)?docs/[\w/-]+\.\w+)(?:#([\w-]+))?", path.read_text("utf-8", "replace")
        )
    ]
    assert named
    broken = []
    for path, page, anchor in named:
        # felloe is a project of its own, and may name its pages from its own top.
        tops = [CHECKOUT, CHECKOUT / "engine"] if path.is_relative_to(CHECKOUT / "engine") else [CHECKOUT]
        if not any(leads_somewhere(top / page, anchor) for top in tops):
            broken.append(f"{path.relative_to(CHECKOUT)}: {page}")
    assert broken == []


def test_every_file_of_code_that_a_page_names_exists():
    folders = "src/wheelyard|tests/unit|tests/integration|tests/support|tools|benchmarks"
    named = {name for page in PAGES for name in re.findall(rf"\b(?:{folders})/[\w/.]+\.\w+", page.read_text("utf-8"))}
    assert named
    assert {name for name in named if not (CHECKOUT / name).exists()} == set()


def test_the_readme_links_to_every_page():
    readme = CHECKOUT / "README.md"
    manual = {page for page in PAGES if "docs" in page.relative_to(CHECKOUT).parts}
    assert manual - {destination(readme, url) for url in links(readme)} == set()
