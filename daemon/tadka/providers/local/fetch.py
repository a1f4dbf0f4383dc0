"""The child process that brings a model from the hub into the cache.

It works in a scratch folder, under a lock on the repository's folder, and moves files into place
only when they are whole. So whatever interrupts it, the cache holds a complete model or none.
"""

import fcntl
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import httpx, tqdm  # type: ignore[attr-defined]

from tadka.http.clients import download_client
from tadka.http.failures import network_problem
from tadka.kernel.errors import ConfigError, ProviderError, Unreachable
from tadka.providers.local.convert import SHRINK, SOURCES, convert
from tadka.providers.local.names import HubModel
from tadka.providers.local.parent import report, work_for_parent
from tadka.providers.models.families import STARTER

_DEFAULT_QUANTS = ("Q4_K_M", "Q4_0", "Q8_0")
_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_MORE_ROOM = "Free some space, or set XDG_CACHE_HOME to a folder on another disk."


def fetch(scratch: Path, repo: str, choice: str, cache: str) -> None:
    """Download a model into the cache, converting it to GGUF if it is the starter model."""
    model = HubModel(repo, choice, Path(cache))
    with _explain_errors(model):
        hooks = hub.get_session().event_hooks  # The hub's own hooks enforce HF_HUB_OFFLINE.
        hub.set_client_factory(lambda: download_client(hooks))
        # The hub is asked first, so that a mistyped name leaves no folder behind.
        info = hub.model_info(repo, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        listed = [file.rfilename for file in info.siblings or ()]
        files = [f"{Path(repo).name}-Q8_0.gguf"] if repo == STARTER else choose_files(model, listed)
        with _locked(model):
            if not all((model.folder / file).exists() for file in files):
                for stale in model.folder.glob(".partial-*"):
                    shutil.rmtree(stale, ignore_errors=True)
                if repo == STARTER:
                    _download(model, list(SOURCES), info.sha, scratch, growth=SHRINK)
                    convert(scratch, scratch / files[0], _meter(f"Converting {repo}"))
                else:
                    _download(model, files, info.sha, scratch)
                for file in files:
                    _install(scratch / file, model.folder / file)
            if not model.cached():
                model.link.parent.mkdir(exist_ok=True)
                model.link.unlink(missing_ok=True)
                model.link.symlink_to(Path("..", files[0]))


def choose_files(model: HubModel, listed: list[str]) -> list[str]:
    """Return the files that the model's name selects: one, or a split model's parts in order."""
    builds: dict[str, list[str]] = {}
    for file in sorted(listed):
        inside = (model.folder / file).resolve().is_relative_to(model.folder.resolve())
        # An `mmproj` file is a model's image encoder, not a model.
        if inside and file.endswith(".gguf") and "mmproj" not in file.lower():
            builds.setdefault(_PART.sub(".gguf", file), []).append(file)
    if not builds:
        raise ConfigError(
            f"{model.repo} holds no GGUF file. Use a GGUF build of the model: "
            "such repositories usually end in -GGUF."
        )
    if files := builds.get(_PART.sub(".gguf", model.choice)):
        return files
    for quant in [model.choice] if model.choice else _DEFAULT_QUANTS:
        pattern = re.compile(rf"(^|[-_./]){re.escape(quant)}[-./]", re.IGNORECASE)
        if matches := [name for name in builds if pattern.search(name)]:
            return builds[min(matches, key=len)]
    if not model.choice and len(builds) == 1:
        return builds.popitem()[1]
    raise ConfigError(
        f"{model.repo} has no {model.choice or _DEFAULT_QUANTS[0]}. "
        f"Name one of these as local:{model.repo}/FILE: {', '.join(list(builds)[:40])}."
    )


@contextmanager
def _locked(model: HubModel) -> Iterator[None]:
    model.folder.mkdir(parents=True, exist_ok=True)
    with (model.folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report("progress", title=f"Waiting for another download of {model.repo}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _download(
    model: HubModel, files: list[str], revision: str | None, scratch: Path, growth: float = 0
) -> None:
    """Download into `scratch`, if the disk has room for the files and `growth` times as much."""
    urls = [hub.hf_hub_url(model.repo, file, revision=revision) for file in files]
    sizes = [hub.get_hf_file_metadata(url).size or 0 for url in urls]
    total = sum(sizes)
    needed, free = int(total * (1 + growth)), shutil.disk_usage(model.folder).free
    if needed > free:
        raise ProviderError(
            f"Fetching {model.repo} needs {_size(needed)} in {model.cache}, "
            f"and {_size(free)} is free. {_MORE_ROOM}"
        )
    kept = f"Converted, it keeps {_size(int(total * growth))}" if growth else "It is kept"
    title = f"Downloading {model.repo}"
    report("info", text=f"{title} ({_size(total)}), once. {kept} in {model.cache}.")
    meter = _meter(title)
    meter(0, total)
    for index, file in enumerate(files):
        bar = _progress_bar(meter, sum(sizes[:index]), total)
        hub.hf_hub_download(model.repo, file, revision=revision, local_dir=scratch, tqdm_class=bar)
    meter(total, total)


def _install(file: Path, target: Path) -> None:
    with file.open("rb") as written:
        os.fsync(written)  # Else a power cut could leave the name without the content.
    target.parent.mkdir(parents=True, exist_ok=True)
    file.replace(target)


def _meter(title: str) -> Callable[[int, int], None]:
    """Return a function that reports progress at most four times a second, and never backwards."""
    next_report, highest = 0.0, 0

    def meter(done: int, total: int) -> None:
        nonlocal next_report, highest
        highest = min(max(highest, done), total)
        if time.monotonic() >= next_report or highest == total:
            next_report = time.monotonic() + 0.25
            report("progress", title=title, done=highest, total=total)

    return meter


def _progress_bar(meter: Callable[[int, int], None], start: int, total: int) -> type[tqdm]:
    """Return a progress bar class that feeds `meter`. The hub reports progress in no other way."""

    class Bar(tqdm):
        done = start

        def update(self, n: Any = 1) -> None:
            self.done += int(n or 0)
            meter(self.done, total)

    return Bar


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


@contextmanager
def _explain_errors(model: HubModel) -> Iterator[None]:
    """Turn errors from the hub and the disk into errors that name the fix."""
    site = constants.ENDPOINT
    try:
        yield
    except errors.GatedRepoError as error:
        raise ConfigError(
            f"{model.repo} is gated. Accept its terms at {site}/{model.repo}, and set HF_TOKEN."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise ConfigError(
            f"There is no file or repository {model.repo} here or at {site}. "
            "Check the name; if the repository is private, set HF_TOKEN."
        ) from error
    except errors.OfflineModeIsEnabled as error:
        raise ConfigError(
            f"{model.repo} is not in {model.cache} yet, and HF_HUB_OFFLINE forbids fetching it. "
            "Unset that for one run."
        ) from error
    except errors.HfHubHTTPError as error:
        raise ProviderError(
            f"{site} refused {model.repo} with status {error.response.status_code} "
            f"({error.server_message or error.response.reason_phrase}). "
            "Check the name and HF_TOKEN, or try again later."
        ) from error
    except (httpx.TransportError, errors.LocalEntryNotFoundError, ConnectionError) as error:
        raise Unreachable(
            f"Can't download {model.repo} from {site}: {network_problem(error)}. Check the "
            "network and try again, or name a GGUF file that you have with --model local:PATH."
        ) from error
    except OSError as error:
        raise ProviderError(
            f"Can't store {model.repo} in {model.cache}: {error.strerror or error}. {_MORE_ROOM}"
        ) from error


if __name__ == "__main__":
    work_for_parent(fetch)
