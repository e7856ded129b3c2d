# One survfit for the stratum of each probed row, or a single one without strata.
fit_curves <- function(case, status = "event", ...) {
  formula <- model_formula(case, NULL, status, strata = FALSE)
  strata <- case$data$stratum
  lapply(if (is.null(strata)) 1 else case$rows, function(row) {
    data <- if (is.null(strata)) case$data else case$data[strata == strata[row], ]
    if (case$robust || status != "event") {
      survfit(formula, data, weights = weight, id = id, cluster = group, robust = TRUE, timefix = FALSE, ...)
    } else {
      survfit(formula, data, weights = weight, robust = FALSE, timefix = FALSE, ...)
    }
  })
}

estimators[["kaplan-meier"]] <- function(case) {
  fits <- fit_curves(case)
  surface <- function(fits, value, start) by_row(fits, function(fit) look_up(fit, value(fit), case$times, start))
  bounds <- function(fits) list(surface(fits, function(fit) fit$lower, 1), surface(fits, function(fit) fit$upper, 1))
  list(
    "survival" = surface(fits, function(fit) fit$surv, 1),
    "standard errors" = surface(fits, function(fit) fit$std.err * if (fit$logse) fit$surv else 1, 0),
    "intervals" = bounds(fits),
    "log-log intervals" = bounds(fit_curves(case, conf.type = "log-log")),
    "cumulative hazard" = surface(fits, function(fit) fit$cumhaz, 0),
    "hazard errors" = surface(fits, function(fit) fit$std.chaz, 0),
    "quartiles" = t(by_row(fits, function(fit) unname(quantile(fit, conf.int = FALSE)))),
    "restricted mean" = sapply(fits, function(fit) summary(fit, rmean = max(case$times))$table[["rmean"]])
  )
}
