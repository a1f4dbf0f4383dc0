"""The daemon as a language server: documents, code actions, and runs with no plugin."""
