"""All the results of one run, with what a reviewer needs to file them."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from riskset_validation.datasets.dataset import FileRecord
from riskset_validation.evidence import describe_evidence
from riskset_validation.results import Result, Verdict, group_by


@dataclass(frozen=True)
class Report:
    """The results of `validate`.

    Attributes:
        command: The command line that made it, if one did.
        data: What was read from the user's file, if the run was on one.
        plugin_files: The SHA-256 hash of each Python file whose models were checked.
        date: When the run ended, in UTC.
    """

    results: Sequence[Result]
    versions: Mapping[str, str]
    command: str | None = None
    data: FileRecord | None = None
    plugin_files: Mapping[str, str] = field(default_factory=dict)
    date: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.verdict is Verdict.FAILED]

    @property
    def by_model(self) -> dict[str, list[Result]]:
        return group_by(self.results, lambda result: result.model)

    @property
    def peer_faults(self) -> dict[str, list[Result]]:
        """By the sentence that names each fault."""
        faults = [result for result in self.results if result.verdict is Verdict.PEER_FAULT]
        return group_by(faults, lambda result: result.detail.partition(" Evidence: ")[0])

    @property
    def headline(self) -> str:
        """Whether the run passed and, if not, which models fail which checks."""
        if not self.failures:
            untested = [model for model, own in self.by_model.items() if not any(result.passed for result in own)]
            return "Passed: no check failed." + (
                f" Nothing was compared for {', '.join(untested)}." if untested else ""
            )
        failing = [
            f"{model} fails {', '.join(dict.fromkeys(result.check_name for result in own))}"
            for model, own in group_by(self.failures, lambda result: result.model).items()
        ]
        return f"Failed: {'; '.join(failing)}."

    @property
    def totals(self) -> str:
        counts = Counter(result.verdict for result in self.results)
        return f"Verdicts: {', '.join(f'{counts[verdict]:,} {verdict}' for verdict in reversed(Verdict))}."

    def evidence(self, model: str) -> str:
        """The level of evidence that a model reached, and at which settings."""
        return describe_evidence(self.by_model[model])

    def to_json(self) -> str:
        rows, side_by_side = [asdict(result) for result in self.results], []
        for row in rows:
            del row["curves"]
            if row["difference"] is not None and not math.isfinite(row["difference"]):
                row["difference"] = None
            if values := row.pop("side_by_side"):
                side_by_side.append({"model": row["model"], "check": row["check"], **values})
        document = {
            "results": rows,
            "evidence": {model: self.evidence(model) for model in self.by_model},
            "command": self.command,
            "date": self.date,
            "versions": dict(self.versions),
            "plugin_files": dict(self.plugin_files),
            "data": self.data and asdict(self.data),
            "side_by_side": side_by_side,
        }
        return json.dumps(document, indent=1, allow_nan=False)
