"""The `riskset` command. Results go to standard output, and messages to standard error."""

import atexit
import gc
import re
import warnings
from typing import Any

import click

from riskset.cli.fit import fit
from riskset.cli.plugins import plugins
from riskset.cli.predict import predict
from riskset.errors import DataError, EstimandError, PluginError, RisksetWarning, suggest
from riskset.registry import registry

# Messages name the Python argument that helps. Here the reader needs the option.
OPTIONS = {
    "censored=None": "--censored none",
    "censored=<label>": "--censored VALUE",
    "extend=True": "--extend",
    "predict_cumulative_hazard": "--quantity cumulative-hazard",
    **{
        f" {name}=": f" --{name} " for name in ("censored", "cause", "formula", "subject", "cluster", "strata", "times")
    },
}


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
                raise BadInput(_in_options(error)) from None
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


def _in_options(message: object) -> str:
    text = f" {message}"
    for argument, option in OPTIONS.items():
        text = text.replace(argument, option)
    text = re.sub(r"Use rs\.CauseSpecific.*", "Fit without --cause, or pass --quantity cumulative-hazard.", text)
    return re.sub(r"(--\w+) (?=[ .,])", r"\1", text).strip()


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {_in_options(message)}", err=True)
