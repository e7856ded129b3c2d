"""The `riskset` command. Results go to standard output, and messages to standard error."""

import atexit
import gc
import io
import sys
from typing import Any

import click

from riskset.cli.fit import fit
from riskset.cli.messages import in_options, shown_warnings
from riskset.cli.plugins import plugins
from riskset.cli.predict import predict
from riskset.errors import DataError, EstimandError, PluginError, suggest
from riskset.plugin.registry import registry


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """The built-in commands, and those that plugins add."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        # Redirected output may have an encoding without λ or a user's labels, as on Windows. They become escapes.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*self.commands, *registry().entries("commands")]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        if cmd_name not in (added := registry().entries("commands")):
            ctx.fail(f"There is no command {cmd_name!r}.{suggest(cmd_name, self.list_commands(ctx))}")
        return added[cmd_name].item

    def invoke(self, ctx: click.Context) -> Any:
        with shown_warnings():
            try:
                return super().invoke(ctx)
            except (DataError, EstimandError, PluginError) as error:
                raise BadInput(in_options(error)) from None
            except BrokenPipeError:
                raise
            except OSError as error:
                raise BadInput(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None


@click.group(cls=Commands, commands=[fit, predict, plugins], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="riskset")
def main() -> None:
    """Survival analysis in which every model says what it estimates.

    \b
    Example:
      riskset validate cox

    The exit status is 0 for success, 1 for a failed check and 2 for bad input.
    """
    # At exit Python would spend a tenth of a second searching the libraries' objects for cycles.
    atexit.register(gc.freeze)
    # It would also search them again and again while they are imported.
    gc.set_threshold(20_000)
