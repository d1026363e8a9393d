"""`capthook completion`: the script that makes Tab work."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    \b
    Examples:
      eval "$(capthook completion bash)"   in ~/.bashrc
      eval "$(capthook completion zsh)"    in ~/.zshrc
      capthook completion fish | source    in ~/.config/fish/config.fish
    """
    root = context.find_root()
    program = root.info_name or "capthook"
    variable = f"_{program.replace('-', '_').upper()}_COMPLETE"
    click.echo(SHELLS[shell](root.command, {}, program, variable).source())
