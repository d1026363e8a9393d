"""The `[models]` table of the user's configuration."""

import msgspec


class ModelConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # False turns off every model call that a builtin rule would make.
    builtin_rules: bool = True
