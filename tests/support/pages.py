"""The dashboard's pages, as a visitor reads them."""

import html
import re


class Page:
    def __init__(self, source):
        self.source = source
        self.words = " ".join(html.unescape(re.sub(r"<[^>]+>", " ", source)).split())

    def part(self, id):
        """The element with this id, which must hold no element of its own kind."""
        return Page(re.search(rf'(?s)<(\w+)[^>]* id="{re.escape(id)}".*?</\1>', self.source)[0])

    def rows(self):
        bodies = "".join(re.findall(r"(?s)<tbody>.*?</tbody>", self.source))
        return [Page(row) for row in re.findall(r"(?s)<tr.*?</tr>", bodies)]

    def badges(self):
        return re.findall(r'class="badge" data-word="([^"]+)"', self.source)

    def instants(self):
        """The word of each cell of a timeline."""
        return re.findall(r'data-word="([^"]+)" data-at', self.source)

    def links(self):
        """Each link's address, by its text."""
        found = re.findall(r'(?s)<a [^>]*?href="([^"]+)"[^>]*>(.*?)</a>', self.source)
        return {Page(text).words: html.unescape(address) for address, text in found}


async def open_page(web, address, **query):
    response = await web.get(address, params=query or None)
    assert response.status_code == 200, Page(response.text).words
    return Page("<main" + response.text.partition("<main")[2])


async def every_page(web, address, button):
    """Follows a button of the pager for as long as there is one."""
    pages = [await open_page(web, address)]
    while button in pages[-1].links():
        pages.append(await open_page(web, pages[-1].links()[button]))
    return pages
