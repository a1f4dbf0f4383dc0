"""Calls that change files, and a look at what they changed."""

import os

from tests.support.model_server import call


def bash(command):
    return call("bash", command=command)


def write(path, content):
    """Two replies, since the model must have seen a file before it replaces it."""
    return call("read", path=path), call("write", path=path, content=content)


def tree(folder):
    """Everything in it, exactly."""
    found = {}
    for path in folder.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[str(path.relative_to(folder))] = path.lstat().st_mode, content
    return found


def patch_of(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def patch(*lines):
    return call("apply_patch", patch=patch_of(*lines))
