"""The predictors of the simulations. As in real data, they are far from 0 and on very different scales."""

from typing import TYPE_CHECKING

import numpy as np

from riskset.backend import Floats

if TYPE_CHECKING:
    import pandas as pd

# The mean and standard deviation of each. "treated" is 0 or 1, and the others are normal.
PREDICTORS = {"age": (60.0, 10.0), "marker": (0.5, 0.05), "treated": (0.5, 0.5), "platelets": (250_000.0, 50_000.0)}
# Between age and platelets. With independent predictors, a fit could leave out their covariance unnoticed.
CORRELATION = 0.6


def even_uniforms(rows: int, columns: int, random: np.random.Generator) -> Floats:
    """Rows × columns of a scrambled Sobol sequence, in random order.

    They fill the unit cube far more evenly than independent numbers do, so a correct fit lies closer to the truth,
    and the tolerances can be tighter.
    """
    from scipy.stats import qmc

    points = qmc.Sobol(columns, rng=random).random_base2(int(np.ceil(np.log2(rows))))[:rows]
    return random.permutation(points).clip(1e-9, 1 - 1e-9)


def draw_predictors(rows: int, random: np.random.Generator) -> "pd.DataFrame":
    import pandas as pd
    from scipy.special import ndtri

    z = dict(zip(PREDICTORS, ndtri(even_uniforms(rows, len(PREDICTORS), random)).T, strict=True))
    z["treated"] = np.sign(z["treated"])
    z["age"] = CORRELATION * z["platelets"] + np.sqrt(1 - CORRELATION**2) * z["age"]
    return pd.DataFrame({name: mean + deviation * z[name] for name, (mean, deviation) in PREDICTORS.items()})


def standardised(X: "pd.DataFrame", name: str) -> Floats:
    mean, deviation = PREDICTORS[name]
    return (X[name].to_numpy() - mean) / deviation


def set_to(X: "pd.DataFrame", name: str, deviations: float) -> "pd.DataFrame":
    """X with one predictor put so many standard deviations from its mean, in every row."""
    mean, deviation = PREDICTORS[name]
    return X.assign(**{name: mean + deviations * deviation})
