"""Registers the peers' models and the harness's datasets, checks and commands."""

from typing import Any

import riskset as rs
from riskset_validation.discovery import collect


@rs.hookimpl
def riskset_models() -> list[rs.ModelSpec]:
    return collect("peers", "SPECS")


@rs.hookimpl
def riskset_datasets() -> list[Any]:
    from riskset_validation.datasets import real, simulated

    return [*real.DATASETS, *simulated.DATASETS]


@rs.hookimpl
def riskset_checks() -> list[Any]:
    return [*collect("checks", "CHECKS"), *collect("agreement", "CHECKS")]


@rs.hookimpl
def riskset_commands() -> list[Any]:
    from riskset_validation.commands.speed import speed
    from riskset_validation.commands.validate import validate

    return [validate, speed]
