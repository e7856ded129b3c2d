with_states <- function(case) {
  case$data$state <- factor(case$data$cause, 0:max(case$data$cause))
  case
}

estimators[["aalen-johansen"]] <- function(case) {
  fits <- fit_curves(with_states(case), "state")
  surfaces <- function(name) lapply(seq_len(max(case$data$cause)), function(cause) {
    values <- by_row(fits, function(fit) look_up(fit, fit[[name]][, cause + 1], case$times, 0))
    replace(values, is.na(values), 0)
  })
  list("incidence" = surfaces("pstate"), "standard errors" = surfaces("std.err"), "upper limits" = surfaces("upper"))
}

estimators[["gray-test"]] <- function(case) {
  case$data$arm <- case$arm
  data <- case$data[rep(case$data$row, case$data$weight), ]
  strata <- if (is.null(data$stratum)) rep(1, nrow(data)) else data$stratum
  test <- function(rho) unname(cmprsk::cuminc(data$time, data$cause, data$arm, strata, rho = rho)$Tests[, "stat"])
  list("statistic" = test(0), "weighted statistic" = test(1))
}

estimators[["cause-specific-cox"]] <- function(case) {
  case <- with_states(case)
  causes <- max(case$data$cause)
  fit <- coxph(model_formula(case, status = "state"), case$data, weights = weight, id = id, ties = "breslow",
               control = tight, model = TRUE)
  curves <- lapply(case$rows, function(row) {
    curve <- survfit(fit, newdata = case$data[row, case$predictors, drop = FALSE])
    stratum <- if (is.null(curve$strata)) 0 else rep(sort(unique(case$data$stratum)), curve$strata)
    own <- if (is.null(curve$strata)) TRUE else stratum == case$data$stratum[row]
    list(time = curve$time[own], pstate = curve$pstate[own, 1, ])
  })
  incidence <- lapply(seq_len(causes), function(cause) {
    by_row(curves, function(curve) look_up(curve, curve$pstate[, cause + 1], case$times, 0))
  })
  values <- list("coefficients" = t(matrix(coef(fit), ncol = causes)), "incidence" = incidence)
  events <- case$data[case$data$event, ]
  if (!anyDuplicated(events$time)) values[["incidence by default steps"]] <- incidence
  values
}

estimators[["fine-gray"]] <- function(case) {
  case <- with_states(case)
  whole <- case$data
  kept <- c(case$predictors, "group", intersect(c("stratum", "shift"), names(whole)))
  formula <- model_formula(list(data = whole[setdiff(names(whole), "shift")]), setdiff(kept, "stratum"), "state")
  expanded <- finegray(update(formula, . ~ . + row), whole, id = id, etype = "1", timefix = FALSE)
  case$data <- whole[expanded$row, ]
  case$data[c("entry", "time", "event", "weight")] <- expanded[c("fgstart", "fgstop", "fgstatus", "fgwt")]
  fit <- fit_cox(case, "efron", TRUE)
  curves <- lapply(case$rows, function(row) survfit(fit, newdata = whole[row, ]))
  surface <- function(value) by_row(curves, function(curve) look_up(curve, value(curve), case$times, 0))
  values <- list(
    "coefficients" = unname(coef(fit)),
    "standard errors" = unname(sqrt(diag(vcov(fit)))),
    "log likelihood" = fit$loglik[2],
    "incidence" = surface(function(curve) 1 - curve$surv),
    "incidence errors" = surface(function(curve) curve$surv * curve$std.err)
  )
  if (!anyDuplicated(whole$time) && is.null(whole$entry)) {
    X <- model.matrix(reformulate(case$predictors), whole)[, -1]
    values[["coefficients of crr"]] <- unname(cmprsk::crr(whole$time, whole$cause, X, gtol = 1e-14, maxiter = 100)$coef)
  }
  values
}
