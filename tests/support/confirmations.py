"""The dashboard's confirmations, over HTTP."""

import html
import re


class Confirmation:
    def __init__(self, web, response):
        self.web, self.response = web, response
        main = response.text.partition("<main")[2].partition(">")[2]
        self.words = " ".join(html.unescape(re.sub(r"<[^>]+>", "", main)).split())
        found = re.search(r'id="confirmation" method="post" action="([^"]+)"', response.text)
        self.address = found and html.unescape(found[1])  # None if there is nothing to do

    async def confirm(self, web=None, **fields):
        return await (web or self.web).post(self.address, data=fields, follow_redirects=False)


async def open_confirmation(web, address, **query):
    response = await web.get(address, params=query or None)
    assert response.status_code == 200, response.text
    return Confirmation(web, response)


async def press(web, page, text):
    """Follows the one button of a page that has this text."""
    source = (await web.get(page)).text
    addresses = re.findall(rf'data-action href="([^"]+)">{re.escape(text)}<', source)
    assert len(addresses) == 1, source.partition("<main")[2]
    return await open_confirmation(web, html.unescape(addresses[0]))
