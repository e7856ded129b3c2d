# Writes formulas.json: the columns that R gives for new rows, after learning a formula from `data`.
# Run in this folder: Rscript formulas.R
library(splines)
set.seed(1)
rows <- function(n, spread) data.frame(
  a = round(rnorm(n, sd = spread), 2), meal.cal = round(runif(n, 1, 9), 2), k = rep_len(1:4, n),
  nodes = rep_len(c(0, 0, 0, 1, 3, 0, 8, 2), n) * seq_len(n) * spread, full = rep_len(c(9, 9, 4, 9, 1, 7, 9, 2), n),
  g = rep_len(c("u", "v", "w"), n), h = rep_len(c("p", "p", "q", "q", "q"), n)
)
data <- rows(40, 1)
new <- rows(12, 2)
formulas <- c(
  "a + I(a^2) + I(-a^2) + I(2^a)", "log(meal.cal) + log(meal.cal, 2) + log(meal.cal, base = 10)",
  "I((a > 0) + (a > 1))", "I((a > 0) & !(k == 2)) + I((a > 1) | (g != 'u'))", "I(g %in% c('u', 'w'))",
  "ifelse(a > 0, a, meal.cal) + pmin(a, 0) + pmax(a, k) + ceiling(a) + round(a / 7, 1)",
  "scale(a) + scale(meal.cal, center = FALSE) + scale(k, center = 2, scale = 3)", "poly(a, 3) + poly(k, 2, raw = TRUE)",
  "factor(k) + as.factor(g)", "factor(k, levels = c(3, 1, 2, 4))", "g * h", "a * g", "a:g", "g / a", "g + h %in% g",
  "(a + g + h)^2", "C(factor(k), contr.sum)", "C(factor(k), contr.helmert)", "C(factor(k), contr.poly)",
  "C(factor(k), contr.SAS)", "ns(a, df = 3)", "ns(a, 4):h", "bs(a, df = 5)", "bs(a, df = 3, degree = 1)",
  "ns(a, knots = c(-0.5, 0.5), Boundary.knots = c(-1, 1.2))", "ns(a, df = 3, Boundary.knots = c(-1, 1))",
  "ns(log(meal.cal), knots = log(c(3, 5)))", "ns(nodes, df = 3)", "ns(nodes, df = 5)", "ns(full, df = 3)",
  "bs(nodes, df = 5)", "I((a > 0) + k %in% c(1, 2))", "I(a * k %in% c(1, 2))", "I(-k %in% c(-1, 2))",
  "I(k^2 %in% c(1, 4))", "I(k %in% c(1, 2) == 0)", "I(!(a > 0) * (k > 2))", "I(!a > 0)", "I(!k %in% c(1, 2) & (a > 0))",
  "I(2 * !(a > 0) + (k > 2))", "ifelse(!a > 0, a, k)", "I(k %% 2) + I(k %/% 2)", "I(a * k %% 3) + I(-k %/% 3 * a)",
  "I(k %% 3 %in% c(0, 1)) + I(2^k %% 3)", "pmax(a, k - 2, 0.5) + pmin(a, k, 0) + round(a / 7, digits = 1)",
  "I(((a > 0) & (meal.cal > 2) & (k > 1)) == 0)", "I(((a > 0) & !(k > 2)) == 0)", "I((!((a > 0) & (k > 2))) == 1)"
)
columns <- function(text) {
  fitted <- terms(model.frame(reformulate(text), data))
  unname(model.matrix(fitted, model.frame(fitted, new))[, -1, drop = FALSE])
}
matrices <- suppressWarnings(sapply(formulas, columns, simplify = FALSE))
frozen <- list(R = R.version.string, data = as.list(data), new = as.list(new), matrices = matrices)
jsonlite::write_json(frozen, "formulas.json", digits = 13, auto_unbox = TRUE)
