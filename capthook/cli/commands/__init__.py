"""One module a command. Each exports `command`."""
