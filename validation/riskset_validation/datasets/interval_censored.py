"""Real data with events that lie in intervals. Few models take them, so they serve only the runs that name them."""

import riskset as rs
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.extras import require


def _diabetes() -> Sample:
    require("lifelines")
    from lifelines.datasets import load_diabetes

    table = load_diabetes().reset_index(drop=True)
    return Sample(table[["gender"]], rs.Outcome.between(table["left"].to_numpy(), table["right"].to_numpy()))


DATASETS = [
    Dataset(
        "diabetes",
        _diabetes,
        "Years from the onset of diabetes to nephropathy, at the Steno Memorial Hospital; from lifelines",
        ("ties", "intervals", "categories"),
        on_request=True,
    )
]
