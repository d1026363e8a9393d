"""What a pack may do: vocabulary, grants, audit, and the broker that enforces them."""
