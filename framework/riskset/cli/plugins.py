"""`riskset plugins`."""

import json
from typing import Any

import click

from riskset.display.terminal import print_table
from riskset.plugin.registry import registry


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
def plugins(as_json: bool) -> None:
    """List the registered models, and any plugin that is broken.

    \b
    Example:
      riskset plugins --json
    """
    found = registry()
    models: list[dict[str, Any]] = [
        {
            "name": name,
            "estimand": str(entry.item.estimand),
            "supports": [str(support.name).lower() for support in entry.item.capabilities.supports],
            "implements": list(entry.item.estimators),
            "package": entry.origin.package,
            "version": entry.origin.version,
        }
        for name, entry in found.entries("models").items()
    ]
    for kind in found.kinds:
        found.entries(kind)
    broken = [{"plugin": f.origin.plugin, "package": f.origin.package, "error": f.error} for f in found.failures]
    if as_json:
        click.echo(json.dumps({"models": models, "broken": broken}, indent=2))
        return
    print_table(
        ["model", "estimates", "supports", "from"],
        [[m["name"], m["estimand"], ", ".join(m["supports"]), f"{m['package']} {m['version']}"] for m in models],
    )
    for plugin in broken:
        click.echo(f"Broken: {plugin['plugin']} from {plugin['package']}. {plugin['error']}")
