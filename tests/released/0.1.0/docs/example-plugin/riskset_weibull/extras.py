"""One example of each further hook."""

import click
import numpy as np

import riskset as rs

TRUE_SHAPE = 2.0


def simulate():
    import pandas as pd

    from riskset_validation import Sample

    random = np.random.default_rng(0)
    x, censoring = random.normal(size=2000), random.uniform(0, 3, 2000)
    time = (random.exponential(size=2000) * np.exp(-x)) ** (1 / TRUE_SHAPE)
    return Sample(pd.DataFrame({"x": x}), rs.Outcome(np.minimum(time, censoring), time < censoring))


def finds_the_shape(trial):
    from riskset_validation import Finding

    # The estimate's standard error is about 0.04.
    return Finding.within(abs(trial.fit(trial.sample).shape_ - TRUE_SHAPE), 0.15, "The shape is off.")


@click.command()
@click.argument("model_file")
def shape(model_file):
    """Print the shape of a saved Weibull model."""
    click.echo(f"{rs.load(model_file).shape_:.2f}")


@rs.hookimpl
def riskset_datasets():
    from riskset_validation import Dataset

    return [Dataset("wear-out", simulate, "Simulated Weibull times with shape 2", simulated=True)]


@rs.hookimpl
def riskset_checks():
    from riskset_validation import Check

    return [Check("weibull-shape", finds_the_shape, "truth", lambda spec, *_: ["wear-out"] * (spec.name == "weibull"))]


@rs.hookimpl
def riskset_metrics():
    def mean_risk(y, predictions):
        return predictions.curves.at(predictions.horizon).mean()

    return [rs.MetricSpec("mean_risk", mean_risk, higher_is_better=False)]


@rs.hookimpl
def riskset_commands():
    return [shape]
