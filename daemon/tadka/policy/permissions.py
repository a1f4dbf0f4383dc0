"""The gate: a mode and rules decide whether a call passes, asks or is denied."""

from collections.abc import Iterable
from dataclasses import replace

from tadka.kernel.errors import ConfigError
from tadka.kernel.seams import Decision
from tadka.kernel.state import State
from tadka.kernel.tool import Action
from tadka.kernel.workspace import Workspace
from tadka.policy.rules import Rule, narrowest_rule, parse_rule

MODES = ("default", "bypass")
"""From the strictest to the loosest."""


class Permissions:
    """Deny rules come first, in every mode; then ask rules, allow rules, and the mode.

    In the mode `default`, reads inside the workspace pass and the rest ask. In `bypass`, all pass.
    """

    def __init__(
        self,
        mode: str = "default",
        allow: Iterable[str] = (),
        ask: Iterable[str] = (),
        deny: Iterable[str] = (),
    ) -> None:
        if mode not in MODES:
            raise ConfigError(f"There is no mode {mode!r}. Use one of: {', '.join(MODES)}.")
        self.mode = mode
        self._allow, self._ask, self._deny = _parse(allow), _parse(ask), _parse(deny)

    def decide(self, action: Action, state: State, workspace: Workspace) -> Decision:
        decision = self._verdict(action, state, workspace)
        if action.spec.risk == "network":
            allowing = (*self._allow, *map(parse_rule, state.approvals))
            decision = replace(decision, named=any(r.spells_out(action) for r in allowing))
        if action.spec.name in ("find", "search"):
            # A rule that asks about this very call has had its say by the time that it runs.
            rules = [*self._deny, *(r for r in self._ask if not r.forbids(action, workspace))]
            if tests := [
                r.hides(workspace)
                for r in rules
                if r.tool in ("read", action.spec.name) and r.scope
            ]:
                return replace(decision, hidden=lambda path: any(test(path) for test in tests))
        return decision

    def _verdict(self, action: Action, state: State, workspace: Workspace) -> Decision:
        for rule in self._deny:
            if rule.forbids(action, workspace):
                return Decision("deny", f"the deny rule {rule.text} forbids this call")
        for rule in self._ask:
            if rule.forbids(action, workspace):
                return Decision("ask", f"the ask rule {rule.text} wants approval for this call")
        for rule in (*self._allow, *map(parse_rule, state.approvals)):
            if rule.allows(action, workspace):
                return Decision("allow", f"the rule {rule.text} allows it")
        if self.mode == "bypass":
            return Decision("allow", "the mode is bypass")
        if action.spec.risk != "read":
            reason = f"{action.spec.name} needs approval"
        elif all(path.is_relative_to(workspace.cwd) for path in action.paths):
            return Decision("allow", "it only reads inside the workspace")
        else:
            reason = "reading outside the workspace needs approval"
        return Decision("ask", reason, narrowest_rule(action, workspace))

    def remember(self, rule: str) -> None:
        self._allow.append(parse_rule(rule))


def _parse(rules: Iterable[str]) -> list[Rule]:
    if isinstance(rules, str):
        raise ConfigError(f"Rules come in a list: write [{rules!r}], not {rules!r}.")
    return [parse_rule(rule) for rule in rules]
