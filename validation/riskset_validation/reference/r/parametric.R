# The standard families: by survreg where it can fit the case, and otherwise by flexsurv, as in likelihood.R.

# For each: flexsurv's name, the parameter that `shape=` acts on, the sign that turns flexsurv's
# coefficients into riskset's, and survreg's name.
FAMILIES <- list(
  "exponential-aft" = list(dist = "exp", sign = -1, survreg = "exponential"),
  "weibull-aft" = list(dist = "weibull", shape = "shape", sign = 1, survreg = "weibull"),
  "lognormal-aft" = list(dist = "lnorm", shape = "sdlog", sign = 1, survreg = "lognormal"),
  "loglogistic-aft" = list(dist = "llogis", shape = "shape", sign = 1, survreg = "loglogistic"),
  "gompertz-ph" = list(dist = "gompertz", shape = "shape", sign = 1),
  "gamma-aft" = list(dist = "gamma", shape = "shape", sign = -1),
  "generalized-gamma-aft" = list(dist = "gengamma", shape = "sigma", sign = 1)
)

# theta is in flexsurv's order: each parameter's intercepts by stratum, the location's slopes, and the shape's.
family_model <- function(case, family, shape_terms) {
  known <- flexsurv::flexsurv.dists[[family$dist]]
  X <- columns_of(case, case$predictors)
  Z <- columns_of(case, shape_terms)
  stratum <- strata_of(case$data)
  offset <- if (is.null(case$data$shift)) 0 * stratum else family$sign * case$data$shift
  slopes <- length(known$pars) * max(stratum) + seq_len(ncol(X))
  parameters <- function(theta, rows) {
    values <- lapply(seq_along(known$pars), function(k) {
      value <- theta[(k - 1) * max(stratum) + stratum]
      if (known$pars[k] == known$location) value <- value + c(X %*% theta[slopes]) + offset
      if (identical(known$pars[k], family$shape)) value <- value + c(Z %*% theta[max(slopes) + seq_len(ncol(Z))])
      known$inv.transforms[[k]](value[rows])
    })
    setNames(values, known$pars)
  }
  density <- get(paste0("d", family$dist))
  probability <- get(paste0("p", family$dist))
  list(
    log_density = function(theta, rows, t) do.call(density, c(list(t, log = TRUE), parameters(theta, rows))),
    log_survival = function(theta, rows, t) {
      do.call(probability, c(list(t, lower.tail = FALSE, log.p = TRUE), parameters(theta, rows)))
    },
    coefficients = function(theta) family$sign * theta[slopes]
  )
}

# strata() gives each stratum its own scale, and the factor gives it its own intercept.
survreg_values <- function(case, dist) {
  data <- case$data
  data$y <- response_of(data)
  by_stratum <- if (!is.null(data$stratum)) c("factor(stratum)", if (dist != "exponential") "strata(stratum)")
  formula <- reformulate(c(case$predictors, by_stratum, if (!is.null(data$shift)) "offset(shift)"), "y")
  control <- survreg.control(rel.tolerance = 1e-14, iter.max = 200)
  plain <- survreg(formula, data, weights = weight, dist = dist, control = control, x = TRUE, model = TRUE)
  robust <- survreg(formula, data, weights = weight, cluster = group, dist = dist, control = control, model = TRUE)
  slopes <- 1 + seq_len(ncol(columns_of(case, case$predictors)))
  logs <- lapply(case$probabilities, function(p) {
    predicted <- predict(if (case$robust) robust else plain, type = "uquantile", p = p, se.fit = TRUE)
    lapply(predicted, function(values) unname(values[case$few_rows]))
  })
  scale <- rep_len(plain$scale, max(strata_of(data)))[strata_of(data)]
  hazard <- function(row) -log1p(-psurvreg(case$times, plain$linear.predictors[row], scale[row], dist))
  ends <- function(q) lapply(c(-1, 1), function(side) exp(q$fit + side * qnorm(0.975) * q$se.fit))
  list(
    "log likelihood" = plain$loglik[2],
    "coefficients" = unname(coef(plain)[slopes]),
    "standard errors" = unname(sqrt(diag(plain$var))[slopes]),
    "robust standard errors" = unname(sqrt(diag(robust$var))[slopes]),
    "dfbeta" = unname(residuals(plain, "dfbeta", weighted = TRUE)[case$rows, slopes, drop = FALSE]),
    "curves" = by_row(case$rows, hazard),
    "quantiles" = lapply(logs, function(q) exp(q$fit)),
    "quantile intervals" = lapply(logs, ends)
  )
}

family_values <- function(case, family, shape_terms = NULL) {
  suppressMessages(library(flexsurv))
  data <- case$data
  data$y <- response_of(data)
  anc <- if (!is.null(shape_terms)) setNames(list(reformulate(shape_terms)), family$shape)
  # flexsurv refuses a time of 0, and gives only a start for a case that it cannot take.
  stock <- flexsurvreg(reformulate(case$predictors, "y"), anc, data[data$time > 0, ], weight, dist = family$dist)
  model <- family_model(case, family, shape_terms)
  estimate <- unname(stock$res.t[, "est"])
  intercepts <- seq_along(stock$dlist$pars)
  start <- c(rep(estimate[intercepts], each = max(strata_of(data))), estimate[-intercepts])
  values <- likelihood_values(case, model, maximise(model, data, start))
  if (!is.null(family$survreg) && is.null(data$entry) && is.null(shape_terms) && all(data$time > 0)) {
    from_survreg <- survreg_values(case, family$survreg)
    # For an event in an interval, residuals.survreg gives the score of the scale the wrong sign.
    if (!is.null(data$lower) && family$survreg != "exponential") {
      from_survreg[c("dfbeta", "robust standard errors", if (case$robust) "quantile intervals")] <- NULL
    }
    stopifnot(all.equal(unlist(from_survreg), unlist(values[names(from_survreg)]), tolerance = 1e-8))
    values[names(from_survreg)] <- from_survreg
  }
  c(values, if (flexsurv_takes(data)) stock_likelihood(model, data, stock))
}

for (name in names(FAMILIES)) local({
  family <- FAMILIES[[name]]
  estimators[[name]] <<- function(case) family_values(case, family)
  estimators[[paste0(name, "-shape")]] <<- function(case) family_values(case, family, "x0")
})
