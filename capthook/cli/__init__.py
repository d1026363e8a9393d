"""The command line and the hook client."""
