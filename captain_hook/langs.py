"""Which file names belong to which language, and which files are tests."""

_EXTENSIONS = {
    "bash": "sh bash zsh",
    "c": "c h",
    "cpp": "cpp cc cxx hpp hh hxx",
    "cs": "cs",
    "css": "css scss",
    "dart": "dart",
    "ex": "ex exs",
    "go": "go",
    "hcl": "hcl tf tfvars",
    "hs": "hs",
    "html": "html htm",
    "java": "java",
    "js": "js mjs cjs jsx",
    "json": "json",
    "kotlin": "kt kts",
    "lua": "lua",
    "md": "md markdown",
    "nix": "nix",
    "php": "php",
    "py": "py pyi",
    "rb": "rb",
    "rs": "rs",
    "scala": "scala sc",
    "solidity": "sol",
    "swift": "swift",
    "ts": "ts mts cts",
    "tsx": "tsx",
    "yaml": "yaml yml",
}

LANG_GLOBS = {lang: tuple(f"*.{ext}" for ext in names.split()) for lang, names in _EXTENSIONS.items()}

TEST_NAME_GLOBS = ("test_*.py", "*_test.py", "conftest.py", "*_test.go", "*.test.*", "*.spec.*")


def globs_of(lang: str) -> tuple[str, ...]:
    """A language that is not listed is taken to be a file extension."""
    return LANG_GLOBS.get(lang, (f"*.{lang}",))
