import pytest

from tests.support.raw import of_type, said


@pytest.fixture
def user(connect):
    """A client with no session yet."""
    return connect()


@pytest.fixture
def do(server):
    """Has a client's session make these calls, unattended. Returns their results."""

    def do(client, *calls):
        server.script(*calls, "Done.")
        after = client.call("session/get")["lastSeq"]
        assert client.run("go", unattended=True)["status"] == "completed"
        return [said(each) for each in of_type(client.history()[after:], "toolFinished")]

    return do
