import pytest
from hypothesis import given
from hypothesis import strategies as st

from tadka_protocol.framing import BadHeader, Frames, TooLarge, frame


@given(st.lists(st.binary(max_size=40), max_size=5), st.integers(1, 30))
def test_bodies_come_out_whole_however_the_stream_is_cut(bodies, size):
    stream, frames = b"".join(map(frame, bodies)), Frames()
    pieces = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert [body for piece in pieces for body in frames.feed(piece)] == bodies


@pytest.mark.parametrize(
    "stream",
    [
        b"content-length:2\r\n\r\n{}",
        b"Content-Length: 2\n\n{}\n",
        b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\nContent-Length: 2\r\n\r\n{}",
        b"\r\nContent-Length: 2 \r\nX-Other: 1\r\n\r\n{}",
    ],
)
def test_headers_are_read_as_other_programs_write_them(stream):
    assert list(Frames().feed(stream * 2)) == [b"{}", b"{}"]


def test_a_body_over_the_limit_is_refused_at_its_header_and_skipped():
    frames = Frames(limit=4)
    (refusal,) = frames.feed(b"Content-Length: 5\r\n\r\n")
    assert isinstance(refusal, TooLarge)
    assert list(frames.feed(b"12345" + frame(b"1234"))) == [b"1234"]


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        (b'{"jsonrpc": "2.0"}', "JSON came with no header"),
        (b"Content-Length: -1\r\n\r\n", "not a number of bytes"),
        (b"Content-Type: x\r\n\r\n", "no Content-Length"),
        (b"GET / HTTP/1.1\r\n", "not a header line"),
        (b"x" * 9000, "over 8192 bytes"),
        (b"A: b\r\n" * 2000, "over 8192 bytes"),
    ],
    ids=range(6),
)
def test_a_stream_that_is_not_framed_is_told_how_to_frame(stream, words):
    with pytest.raises(BadHeader, match=f"{words}.*Content-Length: BYTES"):
        list(Frames().feed(stream))
