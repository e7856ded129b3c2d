"""Formulas through formulaic, with the checks that it leaves out."""

import ast
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.parser.types import Factor
from formulaic.parser.types import Term as FormulaTerm
from formulaic.transforms import TRANSFORMS

from riskset.arrays import Array, Floats
from riskset.data.columns import plain
from riskset.data.design import Term
from riskset.data.safe_formula import first_unknown_code, refuse_code
from riskset.data.splines import bs, ns
from riskset.data.table import Table
from riskset.errors import DataError, listing

FUNCTIONS = {"bs": bs, "ns": ns, "sqrt": np.sqrt, "abs": np.abs}

Levels = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Formula:
    """The right-hand side of a formula. Its intercept is kept for coding categories, and then dropped."""

    text: str
    parsed: Any
    variables: tuple[str, ...]
    levels: Levels = field(default_factory=dict)
    spec: Any = None

    @classmethod
    def parse(cls, text: str, table: Table, others: tuple[str, ...]) -> "Formula":
        """Parse `text`, in which "." stands for the columns `others`."""
        parsed = _parse(text, others)
        variables = _all_variables(parsed)
        table.require(names_in(text) if "-" in text else variables, f"the formula {text!r} uses")
        return cls(text, parsed, variables)

    def state(self) -> dict[str, Any]:
        """What was learned, as plain values."""
        refuse_code(self.parsed, self.text)
        return {
            "text": self.text,
            "terms": [[(factor.expr, factor.eval_method.value) for factor in term.factors] for term in self.parsed],
            "transforms": self.spec.transform_state,
            "categories": self._plain_categories(),
            "levels": dict(self.levels),
            "columns": self.columns,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Formula":
        """Rebuild the formula from its expanded terms, by evaluating it once on a made-up row."""
        terms = [FormulaTerm([Factor(expr, eval_method=method) for expr, method in term]) for term in state["terms"]]
        parsed = formulaic.SimpleFormula(terms)
        refuse_code(parsed, state["text"])
        blank = cls(state["text"], parsed, _all_variables(parsed), state["levels"])
        spec = _spec(parsed, state["categories"], transform_state=state["transforms"])
        row = {name: np.zeros(1, dtype=np.intp) if name in blank.levels else np.ones(1) for name in blank.variables}
        restored = replace(blank, spec=blank._evaluate(spec, _frame(row, blank.levels, 1), "ignore").model_spec)
        if restored.columns != state["columns"]:
            raise ValueError(f"its formula now gives the columns {restored.columns}, not {state['columns']}")
        return restored

    @property
    def categorical(self) -> set[str]:
        """The variables that appear only as C(name), and so are categories even if they are numbers."""
        uses = [
            (name, factor.expr) for term in self.parsed for factor in term.factors for name in _variables_of(factor)
        ]
        return set(self.variables) - {
            name for name, expr in uses if not re.match(rf"C\(`?{re.escape(name)}`?[,)]", expr)
        }

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.spec.column_names[1:])

    def terms(self) -> dict[str, Term]:
        terms = {}
        for term, at in list(self.spec.term_slices.items())[1:]:
            name = str(term)
            terms[name] = Term(name, range(at.start - 1, at.stop - 1), _variables(term), self._levels(term))
        return terms

    def learn(self, variables: Mapping[str, Array], levels: Levels, table: Table) -> "Formula":
        frame = _frame(variables, levels, len(table))
        spec = _spec(self.parsed, {} if self.spec is None else self._categories())
        try:
            matrix = self._evaluate(spec, frame)
        except DataMismatchWarning:
            raise DataError(f"The data have a level that levels= in the formula {self.text!r} leaves out.") from None
        learned = replace(self, levels=dict(levels), spec=matrix.model_spec)
        if any(
            isinstance(level, float) and level.is_integer()
            for found in learned._categories().values()
            for level in found
        ):
            # Once more, so that the level 2 is not named 2.0.
            matrix = self._evaluate(_spec(self.parsed, learned._plain_categories()), frame)
            learned = replace(learned, spec=matrix.model_spec)
        if empty := [name for name, term in learned.terms().items() if not term.columns]:
            raise DataError(f"{listing(empty)} has only one level in these rows. Remove it from the formula.")
        if self.spec is None:
            learned._refuse_dependence_on_other_rows(frame, np.asarray(matrix, dtype=np.float64))
        return learned

    def matrix(self, variables: Mapping[str, Array], table: Table) -> Floats:
        frame = _frame(variables, self.levels, len(table))
        try:
            matrix = self._evaluate(self.spec, frame)
        except DataMismatchWarning:
            raise self._unseen_level(frame, table) from None
        return np.asarray(matrix, dtype=np.float64)[:, 1:]

    def _evaluate(self, spec: Any, frame: pd.DataFrame, unseen: Literal["error", "ignore"] = "error") -> Any:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # formulaic would code an unseen level as the reference level.
            warnings.simplefilter("ignore")
            warnings.simplefilter(unseen, DataMismatchWarning)
            try:
                return spec.get_model_matrix(frame, context=FUNCTIONS)
            except (FormulaicError, ValueError, TypeError) as error:
                raise DataError(f"The formula {self.text!r} cannot be evaluated: {error}") from None

    def _categories(self) -> dict[str, list[Any]]:
        return {
            name: state["categories"] for name, (_, state) in self.spec.encoder_state.items() if "categories" in state
        }

    def _plain_categories(self) -> dict[str, list[Any]]:
        return {name: list(map(plain, found)) for name, found in self._categories().items()}

    def _levels(self, term: Any) -> tuple[Any, ...] | None:
        """The levels of a categorical main effect with treatment coding, the reference first."""
        state = self.spec.encoder_state.get(str(term), (None, {}))[1]
        contrasts = getattr(state.get("contrasts"), "contrasts", None)
        if len(term.factors) > 1 or type(contrasts).__name__ != "TreatmentContrasts":
            return None
        levels = list(state["categories"])
        base = contrasts.base if contrasts.base in levels else levels[0]  # type: ignore[union-attr]
        return tuple(map(plain, [base, *(level for level in levels if level != base)]))

    def _unseen_level(self, frame: pd.DataFrame, table: Table) -> DataError:
        for name, levels in self._plain_categories().items():
            spec = formulaic.ModelSpec(formula=[name], transform_state=self.spec.transform_state)
            found = self._evaluate(spec, frame).model_spec.encoder_state[name][1]["categories"]
            if unseen := [plain(level) for level in found if level not in levels]:
                known = listing([repr(level) for level in levels])
                return DataError(
                    f"{name} has the level {unseen[0]!r}, which the model was not fitted on. It knows {known}."
                )
        return DataError(f"The formula {self.text!r} meets a level that the model was not fitted on.")

    def _refuse_dependence_on_other_rows(self, frame: pd.DataFrame, whole: Floats) -> None:
        """A term such as I(x - x.mean()) would silently mean something else on new data."""
        if first_unknown_code(self.parsed) is None:
            return
        for row in {0, *whole.argmin(axis=0)[:25], *whole.argmax(axis=0)[:25]}:
            alone = np.asarray(self._evaluate(self.spec, frame.iloc[[row]]), dtype=np.float64)[0]
            if (differs := ~np.isclose(alone, whole[row], equal_nan=True)).any():
                raise DataError(
                    f"{self.spec.column_names[differs.argmax()]} depends on the other rows of the table, so "
                    "it would mean something else on new data. Use center(), scale(), ns() or bs(), which "
                    "remember the training data, or write the constant into the formula."
                )


def variables_of(text: str, others: tuple[str, ...]) -> tuple[str, ...]:
    """The columns that a formula uses, where "." stands for `others`."""
    return _all_variables(_parse(text, others))


def categories_in(text: str) -> set[str]:
    """The columns that appear only as C(name), and so are categories even if they are numbers."""
    parsed = _parse(text, ())
    return Formula(text, parsed, _all_variables(parsed)).categorical


def names_in(text: str) -> tuple[str, ...]:
    """The columns that a formula names, also those that it removes."""
    return variables_of(re.sub(r"(`[^`]*`|'[^']*'|\"[^\"]*\")|-", lambda found: found[1] or "+", text), ())


def _parse(text: str, others: tuple[str, ...]) -> Any:
    if not isinstance(text, str):
        raise DataError(f"formula must be text such as 'age + sex', not {text!r}.")
    try:
        context = {"__formulaic_variables_available__": list(others)}
        parsed = formulaic.Formula.from_spec(text, ordering="degree", context=context)
    except (FormulaicError, SyntaxError) as error:
        raise DataError(f"The formula {text!r} cannot be read: {str(error).splitlines()[0]}") from None
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise DataError(f"Give only the right-hand side of the formula {text!r}. The outcome is named apart from it.")
    if "1" not in map(str, parsed):
        raise DataError(
            f"The formula {text!r} removes the intercept, but the baseline hazard always stands in for one. Leave out "
            "the '- 1' or '0 +'."
        )
    return parsed


def _spec(parsed: Any, categories: Mapping[str, list[Any]], **state: Any) -> Any:
    known = {name: (Factor.Kind.CATEGORICAL, {"categories": found}) for name, found in categories.items()}
    return formulaic.ModelSpec(formula=parsed, output="numpy", na_action="ignore", encoder_state=known, **state)


def _all_variables(parsed: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in parsed for name in _variables(term)))


def _frame(variables: Mapping[str, Array], levels: Levels, rows: int) -> pd.DataFrame:
    columns = {
        name: pd.Categorical.from_codes(values, list(levels[name])) if name in levels else values
        for name, values in variables.items()
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(rows), copy=False)


def _variables(term: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for factor in term.factors for name in _variables_of(factor)))


def _variables_of(factor: Any) -> list[str]:
    """The columns that a factor reads. formulaic's own list cuts "ph.ecog" short and misses "scale"."""
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    nodes = list(ast.walk(ast.parse(re.sub(r"`[^`]*`", "(0)", factor.expr).strip(), mode="eval")))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    owners = [node.value for node in nodes if isinstance(node, ast.Attribute)]
    passed = [node for call in nodes if isinstance(call, ast.Call) for node in call.args[1:]]
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    own = [node.id for node in names if not (node.id in TRANSFORMS and node in owners + passed)]
    return [*re.findall(r"`([^`]*)`", factor.expr), *own]
