"""What an agent may do without asking."""

from tadka.policy.permissions import MODES, Permissions

__all__ = ["MODES", "Permissions"]
