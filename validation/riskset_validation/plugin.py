"""Registers the peers' models and the harness's datasets, checks and commands."""

from typing import Any

import riskset as rs
from riskset_validation.discovery import collect


@rs.hookimpl
def riskset_models() -> list[rs.ModelSpec]:
    return collect("peers", "SPECS")


@rs.hookimpl
def riskset_datasets() -> list[Any]:
    return collect("datasets", "DATASETS")


@rs.hookimpl
def riskset_checks() -> list[Any]:
    return [*collect("checks", "CHECKS"), *collect("agreement", "CHECKS")]


@rs.hookimpl
def riskset_commands() -> list[Any]:
    return collect("commands", "COMMANDS")


@rs.hookimpl
def riskset_metrics() -> list[rs.MetricSpec]:
    return collect("measures", "METRICS")
