"""Ready-made kinds of rule, each one call."""
