"""Model formulas: read from text, learned from the training rows, and repeated on new ones.

scanning     the text, cut into expressions and the operators between them
r_operators  the brackets that R implies around `%in%`, `%%` and `!`
algebra      `*`, `:`, `.` and the like, expanded into terms
expressions  one expression, and which functions and operators are listed
evaluation   its values, found by walking its syntax tree
functions, transforms, splines, contrasts   what the listed functions compute
named_levels whether the levels that a condition names exist
full_rank    which categories of a term keep all their levels
fitted       the record of what was learned, and the matrix that it gives
"""

from riskset.data.formula.algebra import (
    ParsedFormula,
    categories_in,
    names_in,
    parse_formula,
    uses_other_columns,
    variables_of,
)
from riskset.data.formula.fitted import Formula

__all__ = [
    "Formula",
    "ParsedFormula",
    "categories_in",
    "names_in",
    "parse_formula",
    "uses_other_columns",
    "variables_of",
]
