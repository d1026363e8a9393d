"""Finding packs and reading their descriptors. Nothing here imports pack code."""
