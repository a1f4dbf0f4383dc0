"""The daemon: a connection for each client, and the hub of live sessions."""
