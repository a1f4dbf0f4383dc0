"""Decides whether a call is allowed, asked about or denied, and why. Start at `decide`."""

import glob
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tadka.kernel.seams.decision import Decision
from tadka.kernel.seams.sandbox import Paths, Sandbox
from tadka.kernel.seams.workspace import Hidden
from tadka.policy.call import Call
from tadka.policy.folders import PROTECTED_NAMES, Folders
from tadka.policy.guardrails import CombinedGuardrails
from tadka.policy.offers import offered_rules
from tadka.policy.rules import UNSANDBOXED, Rule, allowing_rules, narrowest_rule
from tadka.workspace.paths import repository

MODES = ("plan", "default", "accept-edits", "auto", "bypass")
"""The permission modes, from the strictest to the loosest."""

_READ_THE_WEB = ("web_fetch", "web_search")
_RUNS_CODE = "can make Tadka or another program run code, so changing it always asks"


@dataclass(frozen=True)
class Policy:
    mode: str
    allow: Sequence[Rule]
    ask: Sequence[Rule]
    deny: Sequence[Rule]
    guardrails: CombinedGuardrails
    folders: Folders
    protected: Callable[[], Paths]
    """Finds the protected paths. That reads the disk, so only a write or a command calls it."""
    check_sandbox: Callable[[], str | None]
    """Finds out why there can be no sandbox, if there can't."""
    no_sandbox: str | None = None
    """Why there is no sandbox, if one is wanted and can't be had."""

    @property
    def must_confine(self) -> bool:
        return self.mode == "plan" or self.guardrails.confines_commands

    @property
    def wants_sandbox(self) -> bool:
        return self.must_confine or self.mode == "auto"

    @property
    def read_only(self) -> bool:
        return self.mode == "plan" or self.guardrails.shell == "readonly"

    @property
    def has_sandbox(self) -> bool:
        return self.wants_sandbox and not self.no_sandbox

    @property
    def has_network(self) -> bool:
        """Whether commands in the sandbox can use the network."""
        return self.guardrails.network == "open" and not self.read_only

    @property
    def has_proxy(self) -> bool:
        """Whether commands in the sandbox can reach the hosts that are allowed."""
        return self.guardrails.network == "gated" and not self.read_only

    @property
    def sandbox(self) -> Sandbox | None:
        """The sandbox for commands. It keeps from them what a file tool would have to ask for."""
        return self._sandbox() if self.has_sandbox else None

    @property
    def lets_commands_look(self) -> bool:
        """Whether a command may look unasked. It may not if the tool `read` may not."""
        return not any(r.scope is None and r.names_tool("read") for r in (*self.deny, *self.ask))

    @property
    def read_only_sandbox(self) -> Sandbox | None:
        """The sandbox for a command that only looks, in any mode."""
        if self.check_sandbox():
            return None
        return replace(self._sandbox(), writable=False, network=False, proxied=False)

    def _sandbox(self) -> Sandbox:
        rules, folders = (*self.deny, *self.ask), self.folders
        unreadable = (rule.paths for rule in rules if rule.tool == "read" and rule.scope)
        unwritable = [rule.paths for rule in rules if rule.tool in ("edit", "write")]
        head = (repository(folders.cwd) or folders.cwd) / ".git/HEAD"
        in_scope = all(head in paths for paths in self.guardrails.writable)
        return Sandbox(
            roots=folders.roots,
            private=folders.tadka_home,
            writable=not self.read_only,
            network=self.has_network,
            proxied=self.has_proxy,
            hidden=(*self.guardrails.denied, *unreadable),
            read_only=(self.protected(), *unwritable),
            visible_within=self.guardrails.reachable,
            writable_within=self.guardrails.writable,
            git_writable=in_scope and not any(head in paths for paths in unwritable),
        )


def decide(call: Call, policy: Policy) -> Decision:
    for denial in (_guardrail_denial, _rule_denial, _plan_denial, _look_only_denial):
        if reason := denial(call, policy):
            return Decision("deny", reason)
    sandbox = policy.sandbox if call.fits_sandbox and not call.unsandboxed else None
    if call.must_only_look:
        sandbox = policy.read_only_sandbox
    if reason := _always_asks(call, policy, sandbox):
        decision = Decision("ask", reason)
    else:
        decision = _by_rules_and_mode(call, policy, sandbox)
    sandbox, hidden = decision.sandbox or sandbox, _hidden_files(call, policy)
    return replace(
        decision,
        sandbox=sandbox,
        hidden=hidden,
        names_subject=_is_named(call, policy),
        only_looks=partial(_surely_looks, call, sandbox),
    )


def _is_named(call: Call, policy: Policy) -> bool:
    if call.risk == "network":
        return any(rule.names_subject(call) for rule in policy.allow)
    if all(map(policy.folders.in_workspace, call.paths)):
        return False
    with_scope = [rule for rule in policy.allow if rule.scope]
    return bool(allowing_rules(with_scope, call.name, call, policy.folders))


def _by_rules_and_mode(call: Call, policy: Policy, sandbox: Sandbox | None) -> Decision:
    # In `auto` the agent can edit what an allowed command runs, so leaving needs its own rule.
    leaves_sandbox = call.unsandboxed and policy.has_sandbox
    name, folders = UNSANDBOXED if leaves_sandbox else call.name, policy.folders
    doubt = None if sandbox else _doubt(call, policy)
    # Only a rule for this very command shows that the user has weighed the doubt.
    allow = [r for r in policy.allow if not doubt or r.scope == glob.escape(call.subject)]
    if rules := allowing_rules(allow, name, call, folders):
        return _allowed_by(rules)
    if not doubt and (reason := _mode_allows(call, policy, sandbox)):
        return Decision("allow", reason)
    if _only_looks(call) and (read_only := policy.read_only_sandbox):
        return Decision("allow", "it only looks inside the workspace", sandbox=read_only)
    narrowest = narrowest_rule(name, call, folders)
    if doubt or leaves_sandbox:
        return Decision("ask", doubt or _why_ask(call, policy, leaves_sandbox), narrowest)
    free = call.looking.need_no_rule if call.looking else ()
    if free and (rules := allowing_rules(allow, name, call, folders, free)):
        return _allowed_by(rules)
    offered = offered_rules(call, allow, folders, free)
    return Decision("ask", _why_ask(call, policy, leaves_sandbox), narrowest, offered=offered)


def _allowed_by(rules: Sequence[Rule]) -> Decision:
    return Decision("allow", f"the rules allow it: {', '.join(rule.text for rule in rules)}")


def _only_looks(call: Call) -> bool:
    return call.looking is not None and not call.unsandboxed and call.looking.is_all


def _surely_looks(call: Call, sandbox: Sandbox | None) -> bool:
    """Return whether a command only looks. With no sandbox to hold it to that, fewer qualify."""
    return _only_looks(call) if sandbox else bool(call.looking and call.looking.is_all_unconfined)


def _guardrail_denial(call: Call, policy: Policy) -> str | None:
    guardrails = policy.guardrails
    # A program may make a new secret, as `cp .env.example .env` does, but not in a denied place.
    changed = filter(None, map(call.changes.find, guardrails.denied_places)) if call.changes else ()
    for path in (*call.reads, *call.writes, *changed):
        if any(path in paths for paths in guardrails.denied):
            return (
                f"the guardrail pathDeny keeps {path} from the agent; only the user can lift that"
            )
    # A command declares no paths. Without a sandbox, at least its redirects are checked.
    for path in call.paths or (call.writes if policy.no_sandbox else ()):
        if not all(path in paths for paths in guardrails.reachable):
            return f"{path} is outside the guardrail pathAllow"
        if call.risk != "read" and not all(path in paths for paths in guardrails.writable):
            return f"{path} is outside the guardrail writeScope"
    if call.name == "bash" and guardrails.shell == "denied":
        return "the guardrail shellPolicy allows no commands"
    if call.name == "bash" and guardrails.confines_commands:
        if call.unsandboxed or not call.fits_sandbox:
            return "the guardrails keep every command in the sandbox"
        if call.is_check and policy.no_sandbox:  # Any other command would ask.
            return f"the guardrails need a sandbox, and there is none: {policy.no_sandbox}"
    elif call.risk == "network" and guardrails.network == "denied":
        return "the guardrail networkPolicy allows no use of the network"
    if call.name.startswith("mcp__") and guardrails.mcp == "denied":
        return "the guardrail mcpPolicy allows no MCP tools"
    return None


def _rule_denial(call: Call, policy: Policy) -> str | None:
    for rule in policy.deny:
        if rule.catches(call) == "yes" or rule.catches_file(call):
            return f"the deny rule {rule.text} forbids this call"
        if path := rule.changed_file(call.changes):
            return f"the deny rule {rule.text} forbids this call, which would change {path}"
    return None


def _plan_denial(call: Call, policy: Policy) -> str | None:
    reads = call.risk == "read" or (call.risk == "network" and call.name in _READ_THE_WEB)
    if policy.mode != "plan" or reads or (call.fits_sandbox and not call.unsandboxed):
        return None
    return "plan mode allows only reading, until the user approves a plan given to present_plan"


def _look_only_denial(call: Call, policy: Policy) -> str | None:
    if call.must_only_look and not _only_looks(call):
        return "this agent runs only plain commands that look inside the workspace, such as git log"
    if call.must_only_look and (why := policy.check_sandbox()):
        return f"this agent runs commands only in the sandbox, and there is none: {why}"
    return None


def _always_asks(call: Call, policy: Policy, sandbox: Sandbox | None) -> str | None:
    """Return a reason to ask that no allow rule and no earlier approval can override."""
    if call.fits_sandbox and policy.must_confine and policy.no_sandbox:
        limit = "plan mode" if policy.mode == "plan" else "the guardrails"
        return f"nothing holds this command to {limit}, as there is no sandbox: {policy.no_sandbox}"
    if policy.mode != "bypass" and not sandbox and (path := _protected_write(call, policy)):
        return f"{path} {_RUNS_CODE}"
    for rule in policy.ask:
        if rule.catches(call) == "yes" or rule.catches_file(call):
            return f"the ask rule {rule.text} wants approval for this call"
        if sandbox is None and (path := rule.changed_file(call.changes)):
            return f"the ask rule {rule.text} wants approval for a change to {path}"
    for rule in (*policy.deny, *policy.ask):
        if rule.catches(call) == "maybe":
            return f"this command may run what the rule {rule.text} names; a plainer one would show"
    return None


def _protected_write(call: Call, policy: Policy) -> Path | None:
    """Return a protected path that the call writes."""
    if not call.writes and not call.changes:
        return None
    protected, folders = policy.protected(), policy.folders
    for path in (*call.writes, *call.changes.files):
        has_protected_name = any(part.lower() in PROTECTED_NAMES for part in path.parts)
        if path in protected or (has_protected_name and not folders.in_workspace(path)):
            return path
    # Packages are full of `.vscode` folders, so a folder that is only removed is not searched.
    return call.changes.find(protected, search=False) or call.changes.arrivals().find(protected)


def _doubt(call: Call, policy: Policy) -> str | None:
    """Return how a command outside the sandbox may get at a guarded file, if it may."""
    possible = call.possible_changes
    if not possible and not call.changes:
        return None
    for rule in (*policy.deny, *policy.ask):
        if path := rule.changed_file(possible):
            return f"this command may change {path}, which the rule {rule.text} guards"
        if rule.tool == "read" and rule.scope and (path := call.changes.exposed(rule.paths)):
            return f"this command may put {path} where the rule {rule.text} does not hide it"
    for paths in policy.guardrails.denied_places:
        if path := call.changes.exposed(paths):
            return f"this command may put {path} where the guardrail pathDeny does not hide it"
    if policy.mode != "bypass" and possible.files:
        protected = policy.protected()
        if path := next((path for path in possible.files if path in protected), None):
            return f"this command may change {path}, from which another program takes code to run"
    return None


def _mode_allows(call: Call, policy: Policy, sandbox: Sandbox | None) -> str | None:
    """Return the reason why the mode, or an open guardrail, allows a call that no rule covers."""
    inside = call.in_session_tmp or all(map(policy.folders.in_workspace, call.paths))
    edits_pass = policy.mode in ("accept-edits", "auto")
    if policy.mode == "bypass":
        return "the mode is bypass"
    if call.risk == "read" and inside:
        return "it only reads inside the workspace"
    if call.risk == "write" and call.paths and inside and edits_pass:
        return f"the mode {policy.mode} lets writes inside the workspace pass"
    if sandbox and (policy.mode == "auto" or policy.read_only):
        return "it runs in the sandbox"
    if call.risk == "network" and policy.guardrails.network == "open":
        return "the guardrail networkPolicy is open"
    if call.name.startswith("mcp__") and policy.guardrails.mcp == "open":
        return "the guardrail mcpPolicy is open"
    return None


def _why_ask(call: Call, policy: Policy, leaves_sandbox: bool) -> str:
    if leaves_sandbox:
        return "this command would run outside the sandbox, with all of the user's rights"
    if call.fits_sandbox and (policy.no_sandbox or _only_looks(call)):
        return f"commands ask, as there is no sandbox: {policy.check_sandbox()}"
    if not all(map(policy.folders.in_workspace, call.paths)):
        verb = "reading" if call.risk == "read" else "writing"
        return f"{verb} outside the workspace needs approval"
    return f"{call.name} needs approval"


def _hidden_files(call: Call, policy: Policy) -> Hidden:
    """Return a test for the files that a call must leave out when it reads a whole folder."""
    if call.risk != "read" or not call.paths:
        return None
    # An ask rule that catches the call itself hides nothing: the call runs only once approved.
    asking = (rule for rule in policy.ask if rule.catches(call) == "no")
    rules = (r for r in (*policy.deny, *asking) if r.tool in ("read", call.name) and r.scope)
    hidden = (*policy.guardrails.denied, *(rule.paths for rule in rules))
    return lambda name: any(paths.matches(name) for paths in hidden)
