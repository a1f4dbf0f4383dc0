"""The settings of one open session, and asking the user whether to trust its project's files."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

from tadka.kernel.log import Log
from tadka.kernel.state.state import State, new_id
from tadka.policy import MODES
from tadka.policy.trust import Untrusted, trust
from tadka.settings.files import Settings, load_settings
from tadka.settings.gate import SessionGate
from tadka_protocol.events import Answered, Config, Option, Question, RunStarted

TRUST = "trust"


class SessionSettings:
    """A session keeps the settings that it opened with, and takes up only stricter ones."""

    def __init__(self, log: Log, home: Path, on_trust: Callable[[Mapping[str, str]], None]) -> None:
        self._log, self.home, self._on_trust = log, home, on_trust
        self._lacked_folder = False

    @property
    def cwd(self) -> Path:
        return Path(self._log.state.config.cwd or "/")

    @cached_property
    def current(self) -> Settings:
        """The settings in force. A broken file is read again until it is fixed."""
        settings = self.read_files()
        self._lacked_folder = not self.cwd.is_dir()
        return settings

    def folder_is_back(self) -> None:
        """Forget the settings if they were read while the session's folder was gone."""
        if self._lacked_folder:
            self._lacked_folder = False
            del self.current

    def read_files(self) -> Settings:
        return load_settings(self.home, self.cwd)

    def gate(self) -> SessionGate:
        return SessionGate(self.current, self.home, self.cwd)

    def tighten(self) -> None:
        """Take up whatever has become stricter in the files."""
        self.current, config = self.current.tightened(self.read_files()), self._log.state.config
        if "mode" not in (config.chosen or ()):
            stricter = min(config.mode or "default", self.current.mode, key=MODES.index)
            self._log.configure(Config(mode=stricter))

    async def ask_for_trust(self, started: RunStarted, env: Mapping[str, str]) -> None:
        """Ask whether to trust the project's files, if any wait for that, and act on the answer.

        The question is in the log like any other, so its answer is found after a restart too.
        """
        state = self._log.state
        while self.current.untrusted:
            fresh = self.read_files()
            if (pending := fresh.untrusted) is None:
                await self.adopt(fresh, env)
            elif (answer := _last_answer(state, pending)) and answer.run_id == started.run_id:
                if answer.option != TRUST:
                    return
                self.trust(pending, env)
            elif started.unattended or (answer and answer.option != TRUST):
                return
            else:
                self._log.record(_trust_question(pending, started))
                await self._log.until(lambda: not state.questions)

    def trust(self, pending: Untrusted, env: Mapping[str, str]) -> None:
        """Trust these files, for every session that waits to use them."""
        trust(pending.files, self.home)
        self._on_trust(env)

    def needless_question(self) -> Question | None:
        """Return the open question of trust, if its files have been trusted since it was asked."""
        asked = next((q for q in self._log.state.questions.values() if q.kind == TRUST), None)
        return asked if asked and self.read_files().untrusted is None else None

    async def adopt(self, settings: Settings, env: Mapping[str, str]) -> None:
        """Switch to these settings. A mode or a model that the user chose for the session stays."""
        old, config, change = self.current, self._log.state.config, Config()
        if "mode" not in (config.chosen or ()) and config.mode == old.mode:
            change.mode = settings.mode
        if "model" not in (config.chosen or ()) and settings.named != old.named:
            choice = await settings.choose_model(env)
            change.model, change.provider = choice.model, choice.provider.name
        self.current = settings
        self._log.configure(change)


def _last_answer(state: State, pending: Untrusted) -> Answered | None:
    """Find the last answer that this session was given about exactly this content."""
    asked, answer = set(), None
    for event in state.history:
        if isinstance(event, Question) and event.kind == TRUST:
            if event.args == {"digest": pending.digest}:
                asked.add(event.question_id)
        elif isinstance(event, Answered) and event.question_id in asked and not event.withdrawn:
            answer = event
    return answer


def _trust_question(pending: Untrusted, started: RunStarted) -> Question:
    return Question(
        run_id=started.run_id,
        question_id=new_id("que"),
        kind="trust",
        title="Trust this project's files?",
        reason=f"they bring {', '.join(pending.withheld)}",
        text=pending.shown,
        args={"digest": pending.digest},
        options=[
            Option(id=TRUST, label="Trust them, until they change"),
            Option(id="deny", label="Go on without them"),
        ],
    )
