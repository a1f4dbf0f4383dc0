"""The board's cursor, while rows come, go and move."""

from hypothesis import given
from hypothesis import strategies as st

from tadka_clients.terminal.board.selection import SETTLE_SECONDS, Selection


def rows(names):
    return [{"sessionId": name} for name in names]


def test_a_step_onto_rows_that_have_just_moved_must_settle_first():
    now = 0.0
    selection = Selection(lambda: now)
    selection.update(rows("abc"))
    selection.move(1)
    assert selection.is_settled
    selection.update(rows("cba"))
    assert (selection.row["sessionId"], selection.is_settled) == ("b", True)
    selection.move(1)
    assert (selection.row["sessionId"], selection.is_settled) == ("a", False)
    now += SETTLE_SECONDS
    assert selection.is_settled


@given(st.lists(st.tuples(st.lists(st.sampled_from("abcdef"), unique=True), st.integers(-7, 7))))
def test_no_other_session_is_ever_ready_under_the_cursor_unless_the_user_moved(steps):
    now = 0.0
    selection = Selection(lambda: now)
    for names, move in steps:
        before = selection.row
        selection.update(rows(names))
        if before:
            assert selection.is_settled == (before["sessionId"] in names)
            assert selection.is_settled == (selection.row == before)
        now += 1
        selection.move(move)
        assert not names or selection.index in selection.visible(3)
