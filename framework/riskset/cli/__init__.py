"""The `riskset` command. Results go to standard output, and messages to standard error."""

import sys
import warnings
from typing import Any

import click

from riskset.cli.plugins import plugins
from riskset.errors import DataError, EstimandError, PluginError, RisksetWarning, suggest
from riskset.registry import registry


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """The built-in commands, and those that plugins add."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*self.commands, *registry().entries("commands")]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        if cmd_name not in (added := registry().entries("commands")):
            ctx.fail(f"There is no command {cmd_name!r}.{suggest(cmd_name, self.list_commands(ctx))}")
        return added[cmd_name].item

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", RisksetWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except (DataError, EstimandError, PluginError) as error:
                raise BadInput(str(error)) from None
            except BrokenPipeError:
                raise
            except OSError as error:
                raise BadInput(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None


@click.group(cls=Commands, commands=[plugins], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="riskset")
def main() -> None:
    """Survival analysis in which every model says what it estimates.

    \b
    Example:
      riskset validate cox

    The exit status is 0 for success, 1 for a failed check and 2 for bad input.
    """


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
