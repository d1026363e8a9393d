"""The life of a confined process."""
