"""Links within the repository lead somewhere. Those to other sites are not followed."""

import re

import manual
import pytest

LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)", re.MULTILINE)


def links_of(page):
    text = manual.SPAN.sub("code", manual.prose(page))
    targets = (inline or defined for inline, defined in LINK.findall(text))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors_of(page):
    """As GitHub makes them."""
    anchors = []
    for heading in re.findall(r"^#+ (.*)", manual.prose(page), re.MULTILINE):
        anchors.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    return {
        f"{anchor}-{repeats}" if (repeats := anchors[:place].count(anchor)) else anchor
        for place, anchor in enumerate(anchors)
    }


def file_of(page, link):
    path = link.partition("#")[0]
    return ((manual.ROOT / page).parent / path).resolve() if path else manual.ROOT / page


def resolves(page, link):
    file, anchor = file_of(page, link), link.partition("#")[2]
    return file.is_relative_to(manual.ROOT) and file.exists() and (not anchor or anchor in anchors_of(file))


@pytest.mark.parametrize("page", [page for page in manual.PAGES if links_of(page)])
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links_of(page) if not resolves(page, link)] == []


def test_each_page_is_linked_from_another():
    linked = {file_of(page, link) for page in manual.PAGES for link in links_of(page) if not link.startswith("#")}
    assert [page for page in manual.PAGES[1:] if manual.ROOT / page not in linked] == []
