"""What `web_fetch` makes of a reply."""

import base64
import gzip

import pytest

from tadka.tools.web.request import MAX_BYTES
from tadka.tools.web.to_markdown import to_markdown
from tests.support.site import Page, fetch, redirect

GIF = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")
GZIP = {"Content-Encoding": "gzip"}
GUIDE = """<!doctype html><title>Guide</title><style>p { color: red }</style>
<script>track("<p>")</script><!-- a comment --><svg><text>icon</text></svg>
<h1>Set up</h1><p>Call my_function, then see <a href="../api#run">the API</a>.
<p><img alt="Plan" src="plan (1).png">
<pre><code class="language-python">if a &lt; b:
    <b>go</b>()
</code></pre>"""


@pytest.fixture
def served(site):
    async def fetch_page(*args, **options):
        site.pages["/"] = Page(*args, **options)
        return await fetch(site.url())

    return fetch_page


def markdown(html):
    return to_markdown(html, "https://example.test/a/b")


async def test_html_becomes_markdown_with_links_that_start_from_where_it_was_found(site):
    site.pages |= {"/": redirect("/v2/guide/"), "/v2/guide/": Page(GUIDE, "text/html")}
    assert (await fetch(site.url())).text == (
        f"[Redirected to {site.url('/v2/guide/')}]\nTitle: Guide\n\n# Set up\n\n"
        f"Call my_function, then see [the API]({site.url('/v2/api#run')}).\n\n"
        f"![Plan]({site.url('/v2/guide/plan%20%281%29.png')})\n\n"
        "```python\nif a < b:\n    go()\n```"
    )


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<base href="/v3/"><a href="x">x</a>', "[x](https://example.test/v3/x)"),
        ('<a href="http://[">a</a> <a href="javascript:go()">b</a>', "a b"),
        ('<img alt="dot" src="data:image/gif;base64,AAAA">', "![dot]()"),
        ("<pre>```sh\nls\n```</pre>", "````\n```sh\nls\n```\n````"),
        ('<div class="highlight-c"><div><pre>  x;</pre></div></div>', "```c\n  x;\n```"),
        ("<ol start=9><li>a<li>b<ul><li>c</ul></ol>", "9. a\n10. b\n    - c"),
        ("<table><thead><tr><td colspan=2>a</table>", "| a | |\n| --- | --- |"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
    ],
)
def test_markup_keeps_its_meaning(html, expected):
    assert markdown(html) == expected


async def test_a_long_page_that_never_closes_its_items_comes_whole(served):
    result = await served("<ol>" + "<li>item" * 2000, "text/html")
    assert result.text.splitlines() == [f"{n}. item" for n in range(1, 2001)]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("<p>café crème".encode(), "text/html"),
        ("\ufeff<p>café crème\r\n".encode(), "application/xhtml+xml"),
        ('<?xml version="1.0" encoding="UTF-8"?><html>café crème'.encode(), "text/html"),
        ("<p>café crème".encode("cp1252"), "Text/HTML; charset=windows-1252"),
        ("café crème".encode("utf-16"), 'text/plain; charset="utf-16"'),
        ("café crème".encode(), "text/plain; charset=unheard-of"),
    ],
)
async def test_text_is_read_in_the_charset_that_it_states(served, body, kind):
    assert (await served(body, kind)).text == "café crème"


@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
@pytest.mark.parametrize("charset", ["utf-8", "windows-1252"])
async def test_a_stray_byte_spoils_only_itself(served, kind, charset):
    result = await served("é ".encode(charset) + b"\x81 end", f"{kind}; charset={charset}")
    assert result.text == "é \ufffd end"


@pytest.mark.parametrize("kind", ["text/markdown", "application/json", "application/ld+json"])
async def test_text_and_json_come_as_they_are(served, kind):
    body = '{"a":  "<b>_x_</b>"}\r\n'
    assert (await served(body, kind)).text == body


async def test_an_image_reaches_the_model_as_an_image(served):
    image = (await served(GIF, "image/gif")).content[-1]
    assert (image.media_type, base64.b64decode(image.data)) == ("image/gif", GIF)


async def test_a_compressed_reply_is_unpacked(served):
    assert (await served(gzip.compress(b"a") + gzip.compress(b"b"), headers=GZIP)).text == "ab"


async def test_an_empty_reply_or_page_says_so(served):
    assert (await served("")).text == "[The reply is empty.]"
    assert (await served("", None, status=204)).text == "[The reply is empty.]"
    assert "may need JavaScript" in (await served("<script>app()</script>", "text/html")).text


async def test_an_error_status_comes_with_the_start_of_what_the_server_said(served):
    result = await served("Slow down." * 1000, status=429)
    assert result.is_error
    assert result.text == "The server answered 429 Too Many Requests.\n" + "Slow down." * 200


UNREADABLE = {
    "type is application/pdf": Page("%PDF", "application/pdf", sized=False, hangs=True),
    "type is not stated": Page("what", None),
    "labelled image/png, but is not": Page("<html>", "image/png"),
    "limit of 7,500,000 bytes": Page(GIF + bytes(7_500_000), "image/gif"),
    "limit of 5,000,000": Page(headers={"Content-Length": MAX_BYTES + 1}, hangs=True),
    "over the limit": Page(bytes(MAX_BYTES + 1), sized=False, hangs=True),
    "5,000,000 bytes": Page(gzip.compress(bytes(MAX_BYTES + 1)), headers=GZIP),
    "gzip data is damaged": Page(gzip.compress(b"abc")[:-9], headers=GZIP),
    "encoded as 'gzip, gzip'": Page("x", headers={"Content-Encoding": "gzip, gzip"}),
    "not an encoding of text": Page("x", "text/plain; charset=hex"),
    "the connection was closed": Page("half", headers={"Content-Length": 8}),
    "nested too deeply": Page("<div>" * 1500 + "deep", "text/html"),
    "over 10,000,000 characters": Page(
        f"<base href={'a' * 9999}>{'<a href=#>x</a>' * 1001}", "text/html"
    ),
}


@pytest.mark.parametrize("why", UNREADABLE)
async def test_a_reply_that_cannot_be_read_is_an_error_that_names_the_cause(site, why):
    site.pages["/"] = UNREADABLE[why]
    result = await fetch(site.url())
    assert result.is_error
    assert why in result.text
