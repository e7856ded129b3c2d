"""On a user's own data: how far each library's defaults lie from the model, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.agreement.compare import fit_if_finite, offered
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.peers import lifelines_fits, sksurv_fits
from riskset_validation.peers.data import PeerData
from riskset_validation.results import Finding, Verdict


def library_defaults(context: CheckContext) -> Iterator[Finding]:
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    sample = replace(context.sample, y=context.sample.y.for_cause(context.sample.y.causes[0]))
    coef = offered(fit_if_finite(context, sample, **context.spec.estimators["cox-efron"]), "coef_")
    data = PeerData.of(sample)
    centred = replace(data, X=data.X - data.X.mean(axis=0))
    ties = "it handles tied events by Breslow's method, not Efron's" if data.has_ties else "it stops iterating sooner"
    fits: dict[str, Any] = {
        "lifelines": (
            lambda: lifelines_fits.fit_cox(data).params_,
            lambda: lifelines_fits.fit_cox(data, tight=False).params_,
            "it stops iterating sooner",
        ),
        "scikit-survival": (
            lambda: sksurv_fits.fit_cox(centred, "efron").coef_,
            lambda: CoxPHSurvivalAnalysis().fit(centred.X, data.structured).coef_,
            ties,
        ),
    }
    for peer, (matched, stock, reason) in fits.items():
        try:
            finding, gap = Finding.compare(coef, matched(), 1e-9), np.abs(stock() - coef).max()
        except Exception as error:
            yield Finding.skipped(f"{peer} gives no fit: {error}".splitlines()[0], peer=peer)
            continue
        if finding.verdict is Verdict.AGREES and gap > 1e-9:
            detail = f"With the defaults of {peer}, the coefficients differ by up to {gap:.2g}, because {reason}."
            finding = replace(finding, verdict=Verdict.MAPPED, detail=detail)
        yield replace(finding, peer=peer)


def _datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
    own = [dataset for dataset in known if dataset.own and "intervals" not in dataset.features]
    return [dataset.name for dataset in own if "cox-efron" in spec.estimators]


CHECKS = [
    Check(
        "library-defaults",
        library_defaults,
        "agreement",
        _datasets,
        "Fitted each library's Cox model to your data, with Efron's ties and tight stopping rules.",
        "Look at the handling of ties, and at whether the fit converged.",
    )
]
