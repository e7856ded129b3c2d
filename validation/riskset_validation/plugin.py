"""Registers the peers' models and the harness's datasets, checks and commands."""

from typing import Any

import riskset as rs


@rs.hookimpl
def riskset_models() -> list[rs.ModelSpec]:
    from riskset_validation.peers.adapters import SPECS

    return SPECS


@rs.hookimpl
def riskset_datasets() -> list[Any]:
    from riskset_validation.datasets import real, simulated

    return [*real.DATASETS, *simulated.DATASETS]


@rs.hookimpl
def riskset_checks() -> list[Any]:
    from riskset_validation.agreement import cox, curves
    from riskset_validation.checks import answers, invariance, truth

    return [*answers.CHECKS, *invariance.CHECKS, *cox.CHECKS, *curves.CHECKS, *truth.CHECKS]


@rs.hookimpl
def riskset_commands() -> list[Any]:
    from riskset_validation.commands.speed import speed
    from riskset_validation.commands.validate import validate

    return [validate, speed]
