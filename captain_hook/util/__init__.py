"""Small helpers that hook files import by path."""
