"""Reading PDFs, which are written here by hand."""

import asyncio
import base64
import os
import sys
import zlib
from io import BytesIO

import PIL.Image
import pytest

from tadka.tools.reading import pdf

pytestmark = pytest.mark.slow


def document(*streams: bytes, trailer: str = "") -> bytes:
    """Make a PDF with one page for each stream of drawing commands."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(streams)))
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [b"<</Type/Catalog/Pages 2 0 R>>"]
    objects.append(f"<</Type/Pages/Kids[{kids}]/Count {len(streams)}>>".encode())
    for stream in map(zlib.compress, streams):
        page = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(objects) + 2} 0 R"
        objects.append(f"<<{page}{font}>>".encode())
        head = f"<</Filter/FlateDecode/Length {len(stream)}>>stream\n"
        objects.append(head.encode() + stream + b"\nendstream")
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + f"trailer<</Root 1 0 R{trailer}>>\n%%EOF\n".encode()


def words(text: str) -> bytes:
    return f"BT /F 9 Tf 50 700 Td ({text}) Tj ET".encode()


async def test_offset_and_limit_count_pages(box):
    box.put("a.pdf", document(*map(words, ["one", "two", "three", "four"])))
    output = await box.call("read", path="a.pdf", offset=2, limit=2)
    assert output.text.startswith("[Page 2 of 4]\ntwo\n[Page 3 of 4]\nthree\n[")
    assert output.text.endswith("Continue with offset=4.]")
    assert not output.images
    assert "last page, 4" in await box.error("read", path="a.pdf", offset=5)


async def test_a_long_pdf_stops_at_the_last_page_that_fits(box):
    box.put("a.pdf", document(*[words("w" * 960)] * 30))
    assert (await box.ok("read", path="a.pdf")).endswith("Continue with offset=23.]")


async def test_scanned_pages_are_images_a_few_at_a_time(box):
    scans = [PIL.Image.new("RGB", (300, 400), colour) for colour in ("red", "blue", "green")]
    scans[0].save(box.cwd / "scan.pdf", save_all=True, append_images=scans[1:])
    output = await box.call("read", path="scan.pdf")
    assert output.text.startswith("[Page 1 of 3, as an image]\n[Page 2 of 3, as an image]\n[off")
    second = PIL.Image.open(BytesIO(base64.b64decode(output.images[1].data)))
    assert second.size == (1200, 1600)
    assert second.getpixel((600, 800)) == pytest.approx((0, 0, 255), abs=5)


async def test_a_single_page_comes_with_its_image(box):
    box.put("no-suffix", document(words("one"), words("two")))
    output = await box.call("read", path="no-suffix", limit=1)
    assert output.text.startswith("[Page 1 of 2, also as an image]\none\n")
    assert len(output.images) == 1


LOCK = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(document(words("x"), trailer=LOCK), "is encrypted"), (b"%PDF-1.7\n1 0 obj", "is damaged")],
    ids=["encrypted", "damaged"],
)
async def test_a_pdf_that_cannot_be_opened_gets_its_cause(box, data, cause):
    box.put("a.pdf", data)
    assert f"a.pdf {cause}" in await box.error("read", path="a.pdf")


async def test_a_huge_pdf_is_refused_unread(box):
    os.truncate(box.put("a.pdf", document(words("x"))), 5_000_000_000)
    assert "only up to 100 MB" in await box.error("read", path="a.pdf")


@pytest.mark.skipif(sys.platform != "linux", reason="macOS may not enforce a limit on memory")
async def test_a_small_pdf_that_would_fill_the_memory_is_stopped(box, monkeypatch):
    monkeypatch.setattr(pdf, "MEMORY", 200_000_000)
    box.put("small.pdf", document(words("x")))
    await box.ok("read", path="small.pdf")
    box.put("a.pdf", document(b"0 0 1 1 re f\n" * 2_000_000))
    assert "too much memory" in await box.error("read", path="a.pdf")


async def test_a_pdf_that_takes_too_long_is_stopped(box, monkeypatch):
    monkeypatch.setattr(pdf, "SECONDS", 0)
    box.put("a.pdf", document(words("x")))
    assert "takes too long" in await box.error("read", path="a.pdf")


async def test_two_parsers_run_at_most_and_get_none_of_the_daemons_keys(box, monkeypatch):
    parser = f"""
import glob, json, os, time
os.chdir({str(box.cwd)!r})
open(own := f"{{os.getpid()}}.running", "w").close()
time.sleep(0.2)
text = f"{{len(glob.glob('*.running')) <= 2}} {{os.getenv('OPENAI_API_KEY')}}"
os.remove(own)
print(json.dumps(dict(count=1, pages=[dict(text=text, jpeg=None)])))
"""
    monkeypatch.setattr(pdf, "_EXTRACTOR", box.put("parser.py", parser))
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    box.put("a.pdf", document(words("one")))
    texts = await asyncio.gather(*(box.ok("read", path="a.pdf") for _ in range(5)))
    assert {text.split("\n")[1] for text in texts} == {"True None"}


async def test_a_word_that_is_split_over_two_lines_stays_split(box):
    box.put("a.pdf", document(b"BT /F 9 Tf 50 700 Td (good man-) Tj 0 -11 Td (agement) Tj ET"))
    assert "good man-\nagement" in await box.ok("read", path="a.pdf")


async def test_a_search_of_a_pdf_does_not_pass_for_proof_that_a_word_is_missing(box):
    box.put("a.pdf", document(words("saffron " * 9)))
    assert "call read" in await box.ok("search", pattern="saffron saffron", path="a.pdf")
