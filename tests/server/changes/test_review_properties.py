"""Seeded mixes of the agent's edits, the user's edits, keeps, reverts and undos."""

import itertools
import random
import stat

import pytest

from tadka.server.review.rows import copy_from, rows_of
from tadka.server.review.tracking import TrackedFile
from tadka.workspace.checkpoints.versions import Copy
from tadka_protocol.events import FileChange
from tests.support.changes import bash

FILLERS = [b"", b"}", b"    )", b"\t"]


class Story:
    """Makes random edits. Each line says who wrote it, but for fillers, which repeat."""

    def __init__(self, seed):
        self.random, self._numbers = random.Random(seed), itertools.count()
        self.ending = self.random.choice([b"\n", b"\r\n"])
        self.bom = self.random.choice([b"", b"", b"\xef\xbb\xbf"])

    def line(self, author):
        if self.random.random() < 0.25:
            return self.random.choice(FILLERS)
        return b"%s %d, and \xe9 is not UTF-8" % (author, next(self._numbers))

    def first(self):
        text = self.ending.join(self.line(b"user") for _ in range(self.random.randint(1, 14)))
        return self.bom + text + self.random.choice([b"", self.ending])

    def edited(self, data, author):
        """Insert, replace or delete a few lines."""
        lines = data.removeprefix(self.bom).split(self.ending)
        for _ in range(self.random.randint(1, 3)):
            start = self.random.randint(0, len(lines))
            end = start + self.random.randint(0, 2)
            lines[start:end] = [self.line(author) for _ in range(self.random.randint(0, 2))]
        return self.bom + self.ending.join(lines)

    def lines_by(self, author, data):
        """A line that has lost its ending, or has another, does not count."""
        lines = data.removeprefix(self.bom).split(self.ending)
        return [line for line in lines if line.startswith(author)]

    def check_revert(self, before, after):
        """The user's lines are all there still, whole and in their order."""
        remaining = iter(self.lines_by(b"user", after))
        assert all(line in remaining for line in self.lines_by(b"user", before)), (
            f"{before} {after}"
        )
        assert after.startswith(self.bom)
        assert b"\n" not in after.replace(self.ending, b"") or self.ending not in before


def rows(data):
    return rows_of(Copy(stat.S_IFREG | 0o644, "", data))


def content(file):
    return copy_from(file.rows, lambda _: None).data


def test_reverting_all_of_the_agents_edits_in_any_order_gives_the_same_bytes():
    for seed in range(300):
        story = Story(seed)
        file = TrackedFile(rows(first := story.first()))
        for seq in range(story.random.randint(1, 6)):
            edited = story.edited(content(file), b"agent")
            file.edit_by_session(rows(edited), FileChange(path="a"), seq)
        while waiting := file.waiting():
            assert not any(map(file.conflict, waiting)), seed
            file.revert({story.random.choice(waiting).id})
        assert content(file) == first, seed


def test_no_mix_of_edits_and_reverts_loses_a_line_of_the_users():
    reverts = 0
    for seed in range(300):
        story = Story(seed)
        file = TrackedFile(rows(story.first()))
        for seq in range(12):
            before, choice = content(file), story.random.random()
            clean = [hunk.id for hunk in file.waiting() if not file.conflict(hunk)]
            if choice < 0.05:  # The agent takes everything away, and then brings it back.
                file.edit_by_session(rows(story.bom), FileChange(path="a"), -seq - 1)
                file.edit_by_session(rows(before), FileChange(path="a"), seq)
            elif choice < 0.35:
                file.edit_by_session(
                    rows(story.edited(before, b"agent")), FileChange(path="a"), seq
                )
            elif choice < 0.65:
                file.edit_by_user(rows(story.edited(before, b"user")))
            elif clean and choice < 0.75:
                file.keep({story.random.choice(clean)})
            elif clean:
                file.revert({story.random.choice(clean)})
                file.edit_by_user(rows(content(file)))
                story.check_revert(before, content(file))
                reverts += 1
            places = [place for hunk in file.hunks for place in (hunk.start, hunk.end)]
            assert places == sorted(places), seed
    assert reverts > 300


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_whole_review_never_loses_a_byte_of_the_users(agent, project, tmp_path, seed):
    story, client, draft = Story(seed), agent(), tmp_path / "draft"
    paths = [project / "a.txt", project / "b.txt"]
    for path in paths:
        path.write_bytes(story.first())
    for _ in range(30):
        path, choice = story.random.choice(paths), story.random.random()
        before = path.read_bytes()
        listed = client.call("session/changes", paths=[path.name])["files"]
        hunks = [hunk for file in listed for hunk in file["hunks"]]
        if choice < 0.25 or not hunks:
            draft.write_bytes(story.edited(before, b"agent"))
            client.do(bash(f"cat {draft} > {path.name}"))
            continue
        if choice < 0.5:
            path.write_bytes(story.edited(before, b"user"))
            continue
        hunk = story.random.choice(hunks)
        method = "session/keep" if choice < 0.65 else "session/revert"
        result = client.call(method, hunks=[hunk["hunkId"]])
        is_left_alone = method == "session/revert" and "conflict" in hunk
        assert result["conflicts"] == ([path.name] if is_left_alone else [])
        story.check_revert(before, path.read_bytes())
        if is_left_alone or method == "session/keep":
            assert path.read_bytes() == before
        left = client.call("session/changes", paths=[path.name])["files"]
        others = {each["hunkId"] for each in hunks if is_left_alone or each is not hunk}
        assert {each["hunkId"] for file in left for each in file["hunks"]} == others
        if choice > 0.85 and not is_left_alone:
            assert client.call("session/undoReview")["conflicts"] == []
            assert path.read_bytes() == before
