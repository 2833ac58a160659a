"""For checking the HTML that the dashboard serves."""

from html.parser import HTMLParser

MARKUP = '"><script>alert(1)</script><img src=x>'
BASE = "/runs/agents/odd"  # the page of the run that `views_of_odd` reads


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


async def views_of_odd(user):
    """Its row and its page, each as first served and as kept live."""
    views = [await (await user.get(path)).text() for path in ("/", BASE)]
    for path in ("/live", f"{BASE}/live?tab=overview"):
        async with user.ws_connect(path) as socket:
            views.append((await socket.receive_json())["html"])
    return views
