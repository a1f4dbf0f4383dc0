"""Understanding the tool calls that models have learned in other harnesses.

`think` translates each call of a reply before the reply is stored. So the gate, hooks, clients and
a restart know only Tadka's names, and the model finds the right spelling in its own history.
"""

from tadka.tools.foreign.translate import translate

__all__ = ["translate"]
