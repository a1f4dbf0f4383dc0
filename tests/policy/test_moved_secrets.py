"""A command may move a folder that holds a secret, and the secret stays hidden."""

import os
import subprocess

import pytest

from tadka import Permissions
from tadka.testing import tool_call
from tadka.workspace.sandbox import mounts
from tests.support.ordinary_user import passes_as_ordinary_user

AUTO = Permissions("auto")
LOOK = "chmod -R u+rwx . 2>/dev/null; grep -Rs TOKEN ."


@pytest.fixture(autouse=True)
def _secret(project):
    (project / "api").mkdir()
    (project / "api/.env").write_text("TOKEN=made-up\n")
    (project / "api/main.py").write_text("TOKEN = None\n")


async def test_a_folder_with_a_secret_can_be_renamed(sh, project):
    assert await sh(AUTO, "mv api backend; grep -Rs TOKEN .") == await sh(AUTO, "grep -Rs TOKEN .")
    assert "backend/main.py" in (said := await sh(AUTO, LOOK))
    assert ("made-up" in said, (project / "backend/.env").exists()) == (False, True)


@pytest.mark.parametrize(
    "move",
    [
        "mv api node_modules/",
        "mv api node_modules/; mkdir api",
        "mv api node_modules/; ln -s $PWD/node_modules/api api",
        "mv api node_modules/; chmod 0 node_modules/api",
        "mv api node_modules/; chmod 400 node_modules",
    ],
)
@pytest.mark.slow
async def test_it_stays_hidden_among_packages_also_after_a_restart(sh, project, move):
    assert await sh(AUTO, f"mkdir node_modules; {move}") == "[Exit code 0]"
    mounts._surveyor.cache_clear()  # A new process has only what is on disk.
    for _ in range(2):
        assert "made-up" not in await sh(AUTO, LOOK)
    subprocess.run(["chmod", "-R", "u+rwx", project], check=True)
    assert await sh(AUTO, "mv node_modules/api node_modules/web") == "[Exit code 0]"
    said = await sh(AUTO, LOOK)
    assert ("web/main.py" in said, "made-up" in said) == (True, False)


async def test_it_stays_hidden_after_an_editor_has_replaced_it(sh, project):
    await sh(AUTO, "mv api node_modules")
    (project / "draft").write_text("TOKEN=made-up too\n")
    (project / "draft").replace(project / "node_modules/.env")
    assert "made-up" not in await sh(AUTO, LOOK)


async def test_a_link_to_another_secret_does_not_hold_its_folder(sh, project):
    (project / "web").mkdir()
    (project / "web/.env").symlink_to("../api/.env")
    assert await sh(AUTO, "mv web site; mv api backend") == "[Exit code 0]"
    assert "made-up" not in await sh(AUTO, LOOK)


async def test_a_job_cannot_move_it(act, sh, project):
    job = tool_call("bash", command="touch moving; mv api backend", background=True)
    await act(AUTO, job, tool_call("job_output", job_id="job1", wait_seconds=30))
    assert sorted(os.listdir(project)) == ["api", "moving", "notes.txt"]


async def test_a_file_that_is_secret_for_where_it_is_holds_its_folder(sh):
    assert "busy" in await sh(Permissions("auto", deny=["read(api/main.py)"]), "a=api; mv $a b")


@pytest.mark.slow
def test_all_of_this_holds_for_an_ordinary_user(tmp_path):
    passes_as_ordinary_user(tmp_path, __file__)
