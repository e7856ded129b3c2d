fit_cox <- function(case, ties, robust, terms = case$predictors) {
  data <- case$data
  formula <- model_formula(case, terms)
  if (robust) {
    coxph(formula, data, weights = weight, cluster = group, ties = ties, control = tight, model = TRUE, x = TRUE)
  } else {
    coxph(formula, data, weights = weight, robust = FALSE, ties = ties, control = tight, model = TRUE, x = TRUE)
  }
}

# coxph's own rscore leaves the offset out of the null model, so take the residuals of a fit held at zero.
robust_score_test <- function(case, ties) {
  null <- coxph(model_formula(case), case$data, weights = weight, robust = FALSE, ties = ties, x = TRUE,
                control = coxph.control(iter.max = 0, timefix = FALSE))
  scores <- as.matrix(residuals(null, "score", collapse = case$data$group, weighted = TRUE))
  c(colSums(scores) %*% solve(crossprod(scores), colSums(scores)))
}

cox_values <- function(case, ties) {
  plain <- fit_cox(case, ties, FALSE)
  robust <- fit_cox(case, ties, TRUE)
  usual <- if (case$robust) robust else plain
  curves <- function(...) lapply(case$rows, function(row) survfit(usual, newdata = case$data[row, ], ...))
  surface <- function(fits, name, start) by_row(fits, function(fit) look_up(fit, fit[[name]], case$times, start))
  own <- curves()
  values <- list(
    "coefficients" = unname(coef(plain)),
    "standard errors" = unname(sqrt(diag(vcov(plain)))),
    "robust standard errors" = unname(sqrt(diag(vcov(robust)))),
    "log likelihood" = plain$loglik[2],
    "Wald test" = unname(usual$wald.test),
    "score test" = plain$score,
    "robust score test" = if (is.null(case$data$shift)) c(robust$rscore) else robust_score_test(case, ties),
    "likelihood-ratio test" = 2 * diff(plain$loglik),
    "curves" = surface(own, "cumhaz", 0),
    "curve errors" = surface(own, "std.err", 0),
    "survival intervals" = lapply(c("surv", "lower", "upper"), function(name) surface(own, name, 1))
  )
  if (ties == "efron") values[["Breslow curves"]] <- surface(curves(ctype = 1), "cumhaz", 0)
  values
}

estimators[["cox-efron"]] <- function(case) cox_values(case, "efron")
estimators[["cox-breslow"]] <- function(case) cox_values(case, "breslow")
