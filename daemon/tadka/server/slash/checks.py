"""`/until`: working until a check passes."""

from tadka.server.slash.call import Call, command
from tadka.tools.check import check_warnings
from tadka_protocol.methods import CommandResult


@command("/until [COMMAND|off]")
async def _until(call: Call) -> CommandResult:
    """Show or set the check: a command that must pass before a run is completed."""
    state = call.live.state
    if call.arguments:
        await call.configure(until="" if call.arguments == "off" else call.arguments)
    if not (check := state.run.until if state.run else state.config.until):
        return CommandResult(text="There is no check. To set one: /until make test")
    lines = [f"The check is: {check}"]
    if state.run:
        lines.append("It runs when the model stops, and the model goes on until it passes.")
    else:
        lines.append('It runs whenever the model stops. To start, send a prompt: "Make it pass."')
    lines += await check_warnings(check, call.live.agent.workspace(call.env), state.config)
    return CommandResult(text="\n".join(lines))
