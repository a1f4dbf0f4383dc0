"""The params and results of the requests, by subject. Import them from `methods`."""
