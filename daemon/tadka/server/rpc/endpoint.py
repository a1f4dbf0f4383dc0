"""LSP's life cycle, from `initialize` to `exit`, and what the client says of itself in it."""

from collections.abc import Callable, Mapping
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest

from tadka.server.rpc.dispatcher import Dispatcher
from tadka_protocol import PROTOCOL, VERSION
from tadka_protocol.codes import Code
from tadka_protocol.methods import ENVIRONMENT, STATUS, STOP
from tadka_protocol.version import FEATURES

_ALLOWED_BEFORE_INITIALIZE = {types.INITIALIZE, types.EXIT, STATUS.name, STOP.name, ENVIRONMENT}


class Endpoint(Dispatcher):
    """The language server that one client talks to.

    After `initialize`, pygls's `client_capabilities` and `workspace` describe the client.
    """

    def __init__(self, send: Callable[[bytes], None], hang_up: Callable[[], None]) -> None:
        super().__init__(send)
        self.options: Mapping[str, Any] = {}
        """The client's `initializationOptions`."""
        self.commands: list[str] = []
        """The commands that an editor with no plugin is told it can execute."""
        self._is_initialized = self._is_shut_down = False
        self.register(types.INITIALIZE, self._initialize)
        self.register(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, self._change_folders)
        self.register(types.SHUTDOWN, self._shut_down)
        self.register(types.EXIT, lambda _: hang_up())

    @property
    def is_plain(self) -> bool:
        """Whether the client is an LSP editor that knows nothing of Tadka's own methods."""
        return "protocol" not in self.options

    def check_allowed(self, method: str) -> None:
        """Hold the client to the order of the life cycle, which pygls does not check."""
        if self._is_shut_down and method != types.EXIT:
            problem = "This connection was shut down. Send `exit`, or connect again."
            raise JsonRpcInvalidRequest(problem)
        if self._is_initialized and method == types.INITIALIZE:
            raise JsonRpcInvalidRequest("This connection is already initialized.")
        if not self._is_initialized and method not in _ALLOWED_BEFORE_INITIALIZE:
            raise JsonRpcException("Send `initialize` first.", Code.NOT_INITIALIZED)
        super().check_allowed(method)

    def _initialize(self, params: types.InitializeParams) -> types.InitializeResult:
        options = params.initialization_options
        self.options = options if isinstance(options, dict) else {}
        wanted = self.options.get("protocol", PROTOCOL)
        if type(wanted) is not int or wanted != PROTOCOL:
            raise JsonRpcException(
                f"The client speaks protocol {wanted!r}, and this daemon (Tadka {VERSION}) speaks "
                f"{PROTOCOL}. Upgrade the older of the two; `tadka stop` ends an old daemon.",
                Code.UNSUPPORTED_PROTOCOL,
            )
        # pygls agrees on a position encoding, sets up `workspace`, and derives the capabilities
        # from the registered methods. It does so in a generator, which has to be run to its end.
        list(self.protocol.lsp_initialize(params))
        capabilities = self.server_capabilities
        capabilities.experimental = {"tadka": {"protocol": PROTOCOL, "features": [*FEATURES]}}
        if capabilities.workspace:
            capabilities.workspace.file_operations = None
        # A plugin runs the commands itself, to show them in its chat.
        commands = types.ExecuteCommandOptions(self.commands) if self.is_plain else None
        capabilities.execute_command_provider = commands
        self._is_initialized = True
        return types.InitializeResult(capabilities, self.protocol.server_info)

    def _change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        for folder in params.event.removed:
            self.workspace.remove_folder(folder.uri)
        for folder in params.event.added:
            self.workspace.add_folder(folder)

    def _shut_down(self, params: object) -> None:
        self._is_shut_down = True
        for task in self.serving.values():
            task.cancel()
        self.disconnect()
