"""How long a review of 2,000 changed files takes to list, and to act on."""

import time

from tests.bench.measuring import report, timed
from tests.support.model_server import ModelServer, call
from tests.support.worktrees import make_repository

FILES = 2_000


def review(home, env, project):
    """One command changes two lines in each file. A file has 120 lines."""
    body = "".join(f"def function_{n}(value):\n    return value + {n}\n\n" for n in range(40))
    files = {f"package{n // 50}/file{n}.py": f"# File {n}\n{body}" for n in range(FILES)}
    root = make_repository(project.with_name("many"), files)
    time.sleep(1)  # Git does not vouch for a file that is as new as its index.
    print("\n| Work | Unit | Median | Worst | Target | Runs |\n|---|---|---|---|---|---|")
    with ModelServer() as server:
        home.start()
        client = home.connect(server.env("anthropic"))
        client.new(root, mode="bypass")

        def changes(**params):
            return client.call("session/changes", **params)["files"]

        def after_the_run():
            client.call("session/delete")
            time.sleep(6)  # The last session's lines are counted for the board.
            client.new(root, mode="bypass")
            server.script(call("bash", command=r"sed -i 's/function_\(3\|30\)_*(/&x, /' */*.py"))
            server.script("done")
            client.run("go")
            return timed(changes)

        def after_a_restart():
            nonlocal client
            session_id = client.session_id
            home.tadka("stop")
            home.start()
            client = home.connect(server.env("anthropic"))
            client.session_id = session_id
            return timed(changes)

        def revert_all():
            took = timed(lambda: client.call("session/revert"))
            client.call("session/undoReview")
            return took

        report("List 2,000 files and 4,000 hunks, as the run ends", "1,000", after_the_run, 5)
        time.sleep(6)
        report("List them again", "1,000", lambda: timed(changes), 10)
        report("List them after a restart", "1,000", after_a_restart, 5)
        listed = changes()
        assert len(listed) == FILES
        one = [listed[0]["path"]]
        report("List one of them", "", lambda: timed(lambda: changes(paths=one)))
        ids = iter([file["hunks"][0]["hunkId"] for file in listed])
        for verb in ("keep", "revert"):

            def act(verb=verb):
                return timed(lambda: client.call(f"session/{verb}", hunks=[next(ids)]))

            report(f"{verb.capitalize()} one hunk", "", act)
        report("Revert all", "", revert_all, 3)
