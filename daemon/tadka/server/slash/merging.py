"""`/commit`, `/merge` and `/discard`: keeping a session's work in git, or dropping it."""

from tadka.kernel.errors import UsageError
from tadka.server.merging import merge
from tadka.server.merging.commit import commit
from tadka.server.merging.discard import discard
from tadka.server.merging.request import GitRequest
from tadka.server.merging.settle import settle
from tadka.server.slash.call import Call, command
from tadka_protocol.methods import CommandResult, CommitParams, DiscardParams, MergeParams

_NO_VERIFY = ("no-verify", "--no-verify")


@command("/commit [no-verify] [MESSAGE]")
async def _commit(call: Call) -> CommandResult:
    """Commit what this session changed, and nothing else."""
    first, *rest = call.arguments.split(maxsplit=1) or [""]
    no_verify = first in _NO_VERIFY
    message = "".join(rest) if no_verify else call.arguments
    params = CommitParams.model_construct(
        session_id=call.params.session_id, message=message, no_verify=no_verify
    )
    result = await commit(_request(call), params)
    return CommandResult(text=result.summary)


@command("/merge [NAME] [no-verify] [diff|yes|settle]")
async def _merge(call: Call) -> CommandResult:
    """Bring this worktree's work into the branch that it started from, or tadka/NAME's here."""
    request, typed = _request(call), call.arguments.split()
    words = [word for word in typed if word not in _NO_VERIFY]
    no_verify = words != typed
    option, _, plan = words[-1].partition(":") if words else ("", "", "")
    if option not in ("diff", "yes", "settle"):
        option, plan = "", ""
    name, *more = (words[:-1] if option else words) or [""]
    if more or (name and option == "settle"):
        raise UsageError(
            "/merge takes `diff`, `yes` or `settle`. The name of a branch may come before the "
            "first two."
        )
    if option == "diff":
        return CommandResult(text=await merge.diff(request, name))
    if option == "settle":
        done = await settle(request, no_verify)
        return CommandResult(text=done) if isinstance(done, str) else await call.prompt(*done)
    request.check_idle()
    params = MergeParams(
        session_id=call.params.session_id,
        name=name or None,
        dry_run=not option,
        plan=plan or None,
        no_verify=no_verify,
    )
    result = await merge.merge(request, params)
    skipping = " no-verify" if no_verify else ""
    if result.conflicts:
        offer = None if name else f"/merge{skipping} settle"
        return CommandResult(text=result.summary, confirm=offer, failed=True)
    if not (params.dry_run and result.plan):
        return CommandResult(text=result.summary)
    line = f"/merge {name}" if name else "/merge"
    text = f"{result.summary}\nNothing is done yet. {line} diff shows the changes."
    return CommandResult(text=text, confirm=f"{line}{skipping} yes:{result.plan}")


@command("/discard [yes]")
async def _discard(call: Call) -> CommandResult:
    """Drop the work in this worktree that is not merged."""
    option, _, plan = call.arguments.partition(":")
    if option not in ("", "yes"):
        raise UsageError("/discard has one option, `yes`. To take back some work, use /undo.")
    (request := _request(call)).check_idle()
    params = DiscardParams(session_id=call.params.session_id, dry_run=not option, plan=plan or None)
    result = await discard(request, params)
    if not (params.dry_run and result.plan):
        return CommandResult(text=result.summary)
    text = f"{result.summary}\nNothing is done yet."
    return CommandResult(text=text, confirm=f"/discard yes:{result.plan}")


def _request(call: Call) -> GitRequest:
    return GitRequest(call.params.name, call.hub, call.live, call.env)
