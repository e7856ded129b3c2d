"""Finding the label that a user has typed, or that another file holds."""

from collections.abc import Iterable
from typing import Any

from riskset.data.columns import LARGEST_EXACT_INTEGER
from riskset.io.data_files.spelling import MISSING, as_text, fold, is_truth, keeps_case, read_number


class KnownLabels:
    """The labels of a model or of a column."""

    def __init__(self, labels: Iterable[Any], decimal: str = ".") -> None:
        self._decimal = decimal
        self._by_text: dict[str, Any] = {}
        self._by_fold: dict[str, list[Any]] = {}
        self._by_number: dict[Any, list[Any]] = {}
        for label in labels:
            self._by_text[as_text(label)] = label
            self._by_fold.setdefault(fold(label), []).append(label)
            number = read_number(label, ".")
            # Past the limit, one float stands for several identifiers.
            if number is not None and (isinstance(label, float) or abs(number) < LARGEST_EXACT_INTEGER):
                self._by_number.setdefault(number, []).append(label)
        self._is_flag = all(is_truth(text) or text in MISSING for text in self._by_fold)

    def spellings(self, cell: Any) -> list[Any]:
        """The labels that are the same as the cell: "male" finds "Male" and "MALE", but "Aa" not also "AA".

        A number has no spelling, so it matches by value. Two texts never do: "1.10" is not "1.1".
        """
        text, alike = as_text(cell), self._by_fold.get(fold(cell), [])
        if len(alike) > 1 and keeps_case(text, self._is_flag):
            return [label for label in alike if as_text(label).strip() == text]
        if alike:
            return alike
        equal = self._by_number.get(read_number(cell, self._decimal), [])
        return [label for label in equal if not (isinstance(label, str) and isinstance(cell, str))]

    def match(self, cell: Any) -> Any:
        """The one label that the cell spells; or else the cell itself."""
        if as_text(cell) in self._by_text:
            return self._by_text[as_text(cell)]
        found = self.spellings(cell)
        return found[0] if len(found) == 1 else cell

    def __contains__(self, cell: Any) -> bool:
        return as_text(self.match(cell)) in self._by_text
