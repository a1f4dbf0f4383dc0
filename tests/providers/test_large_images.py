"""Large images are scaled down, whether `read` opens them or they come from elsewhere."""

import base64
import random
import struct
import zlib
from io import BytesIO

import PIL.Image
import PIL.ImageOps
import pytest

from tadka.providers.request.large_images import MAX_BYTES
from tadka_protocol.messages import Image, Message, Text, ToolCall, ToolResult
from tests.providers.talk import PNG, ask
from tests.support.toolbox import Toolbox


def saved(picture, kind="png", **options):
    picture.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def opened(encoded):
    return PIL.Image.open(BytesIO(base64.b64decode(encoded)))


def block(data):
    return Image(media_type="image/png", data=base64.b64encode(data).decode())


def claiming(side):
    """Make a tiny PNG whose header claims a huge size."""
    data, header = (
        base64.b64decode(PNG.data),
        struct.pack(">4sII5B", b"IHDR", side, side, 8, *[0] * 4),
    )
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


WIDE = saved(PIL.Image.new("RGB", (4000, 40), "red"))


async def read(folder, data):
    (box := Toolbox(folder)).put("picture", data)
    return await box.call("read", path="picture")


async def test_the_large_images_of_a_prompt_and_of_any_tool_are_scaled(provider, server):
    server.script("ok")
    await ask(
        provider,
        Message(role="user", content=[Text(text="Look."), PNG, block(WIDE), block(claiming(9999))]),
        Message(role="assistant", content=[ToolCall(id="c", name="read", args={})]),
        Message(role="tool", content=[ToolResult(call_id="c", name="read", content=[block(WIDE)])]),
    )
    first = server.requests[0].messages[0]
    assert first.images[0] == PNG.data
    assert [opened(each).size for each in first.images] == [(1, 1), (2000, 20)]
    assert "too many to scale" in first.text
    assert str(server.requests[0].body).count("4000x40 pixels, and is shown at 2000x20") == 2


@pytest.mark.parametrize(
    ("mode", "kind", "colour", "shown"),
    [
        ("P", "gif", (255, 0, 0), (255, 0, 0)),
        ("RGBA", "png", (0, 0, 255, 255), (0, 0, 255, 255)),
        ("I;16", "png", 0x8000, (128, 128, 128)),
        ("CMYK", "jpeg", (0, 255, 255, 0), (255, 0, 0)),
        ("RGB", "webp", (0, 0, 0), (0, 0, 0)),
    ],
)
async def test_a_scaled_image_keeps_its_colours(tmp_path, mode, kind, colour, shown):
    output = await read(tmp_path, saved(PIL.Image.new(mode, (20, 4000), colour), kind))
    assert output.text.endswith("The original is 20x4000 pixels, and is shown at 10x2000.")
    assert opened(output.images[0].data).getpixel((5, 5)) == pytest.approx(shown, abs=2)


async def test_a_photograph_taken_sideways_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    output = await read(tmp_path, saved(PIL.Image.new("RGB", (4000, 40)), "jpeg", exif=exif))
    assert "40x4000 pixels" in output.text
    assert opened(output.images[0].data).size == (20, 2000)


@pytest.mark.slow
async def test_even_noise_ends_up_within_the_limit_on_bytes(tmp_path):
    noise = PIL.Image.frombytes("RGB", (2000, 2000), random.Random(0).randbytes(12_000_000))
    (image,) = (await read(tmp_path, saved(noise, compress_level=0))).images
    assert image.media_type == "image/jpeg"
    assert len(base64.b64decode(image.data)) < MAX_BYTES


@pytest.mark.parametrize(
    ("data", "cause"),
    [(claiming(9_000), "too many"), (claiming(99_999), "too many"), (WIDE[:-300], "cut short")],
    ids=["large", "vast", "cut"],
)
async def test_an_image_that_cannot_be_scaled_gets_its_cause(tmp_path, data, cause):
    output = await read(tmp_path, data)
    assert output.is_error
    assert cause in output.text


@pytest.mark.parametrize("orientation", range(10))
async def test_each_orientation_is_turned_as_pillow_would(tmp_path, orientation):
    picture, exif = PIL.Image.new("RGB", (2100, 20)), PIL.Image.Exif()
    picture.paste("red", (0, 0, 100, 10))
    exif[0x0112] = orientation
    data = saved(picture, exif=exif)
    (expected := PIL.Image.open(BytesIO(data))).thumbnail((2000, 2000))
    shown = opened((await read(tmp_path, data)).images[0].data)
    assert shown.tobytes() == PIL.ImageOps.exif_transpose(expected).tobytes()


@pytest.mark.parametrize("resolution_tag", [0x011A, 0x0128])
async def test_a_photograph_with_bad_exif_data_is_still_shown_upright(tmp_path, resolution_tag):
    tags = struct.pack("<HHIIHHI4s", 0x0112, 3, 1, 6, resolution_tag, 2, 4, b"abc")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    output = await read(tmp_path, saved(PIL.Image.new("RGB", (4000, 40)), "jpeg", exif=exif))
    assert opened(output.images[0].data).size == (20, 2000)
