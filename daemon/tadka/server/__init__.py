"""The daemon: a pygls connection for each client, and the hub of live sessions."""
