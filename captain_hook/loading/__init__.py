"""Turn a pack's files into its rules."""
