# Exact values from R's distributions, for parametric.R and splines.R. flexsurv's optimiser stops early, its Hessian is
# rough and its intervals are simulated. So its likelihood is maximised here, and the delta method gives the intervals.
#
# A model is a list of
#   log_density(theta, rows, t), log_survival(theta, rows, t)    for rows of the data, each at its own time;
#   coefficients(theta)                                          the predictors' effects, with riskset's signs.

lower_ends <- function(data) if (is.null(data$lower)) data$time else data$lower
entries <- function(data) if (is.null(data$entry)) 0 * data$time else data$entry

# The outcome as survreg and flexsurv take it. Neither takes both intervals and entry, so entry is then left out.
response_of <- function(data) {
  if (!is.null(data$lower)) {
    Surv(ifelse(data$lower > 0, data$lower, NA), ifelse(data$event, data$time, NA), type = "interval2")
  } else if (is.null(data$entry)) {
    Surv(data$time, data$event)
  } else {
    Surv(data$entry, data$time, data$event)
  }
}

columns_of <- function(case, terms) model.matrix(reformulate(c("1", terms)), case$data)[, -1, drop = FALSE]
strata_of <- function(data) if (is.null(data$stratum)) rep(1, nrow(data)) else as.integer(factor(data$stratum))

row_log_likelihoods <- function(model, data, theta) {
  log_survival <- function(rows, t) {
    values <- numeric(length(rows))
    if (any(t > 0)) values[t > 0] <- model$log_survival(theta, rows[t > 0], t[t > 0])
    values
  }
  lower <- lower_ends(data)
  exact <- which(data$event & lower == data$time)
  inside <- which(lower < data$time)
  values <- log_survival(data$row, lower)
  values[exact] <- model$log_density(theta, exact, data$time[exact])
  values[inside] <- values[inside] + log(-expm1(log_survival(inside, data$time[inside]) - values[inside]))
  values - log_survival(data$row, entries(data))
}

# Richardson's extrapolation at 0, from steps of a tenth of a standard error.
STEPS <- list(eps = 0.1, d = 0, r = 4)

# Values × parameters: the derivatives of f, taken along the axes of the covariance, where all scales are alike.
derivatives <- function(f, fit) {
  axes <- t(chol(fit$covariance))
  along <- numDeriv::jacobian(function(z) c(f(fit$theta + c(axes %*% z))), 0 * fit$theta, method.args = STEPS)
  along %*% solve(axes)
}

# Newton's method, until a step is under 1e-9 standard errors. `fit` has a start and a rough covariance.
polish <- function(log_likelihood, fit, last_step = 1e-9) {
  for (iteration in 1:30) {
    axes <- t(chol(fit$covariance))
    along <- function(z) log_likelihood(fit$theta + c(axes %*% z))
    both <- numDeriv::genD(along, 0 * fit$theta, method.args = STEPS)$D
    count <- length(fit$theta)
    curvature <- matrix(0, count, count)
    curvature[upper.tri(curvature, diag = TRUE)] <- -both[-seq_len(count)]
    inverse <- chol2inv(chol(curvature))
    step <- c(inverse %*% both[seq_len(count)])
    fit <- list(theta = fit$theta + c(axes %*% step), covariance = axes %*% inverse %*% t(axes))
    if (max(abs(step)) < last_step) return(fit)
  }
  stop("Newton's method did not converge.")
}

# The maximum, from a start that may be far off. There the spread of the rows' scores gives a rough covariance.
maximise <- function(model, data, start) {
  by_rows <- function(theta) row_log_likelihoods(model, data, theta)
  log_likelihood <- function(theta) sum(data$weight * by_rows(theta))
  scores <- numDeriv::jacobian(by_rows, start, method = "simple", method.args = list(eps = 1e-8))
  axes <- t(chol(chol2inv(chol(crossprod(sqrt(data$weight) * scores)))))
  at <- function(z) start + c(axes %*% z)
  near <- suppressWarnings(optim(0 * start, function(z) -log_likelihood(at(z)), method = "BFGS", hessian = TRUE))
  polish(log_likelihood, list(theta = at(near$par), covariance = axes %*% solve(near$hessian) %*% t(axes)))
}

# The area under a row's curve, by Gauss-Legendre quadrature in log time.
restricted_mean <- function(model, theta, row, horizon) {
  rule <- statmod::gauss.quad(8)
  edges <- log(horizon) - 30 * seq(1, 0, length.out = 151)^3
  half <- rep(diff(edges) / 2, each = 8)
  t <- exp(rep(edges[-151], each = 8) + half * (1 + rule$nodes))
  sum(half * rule$weights * t * exp(model$log_survival(theta, rep(row, length(t)), t)))
}

likelihood_values <- function(case, model, fit) {
  data <- case$data
  theta <- fit$theta
  scores <- derivatives(function(theta) row_log_likelihoods(model, data, theta), fit)
  influence <- (data$weight * scores) %*% fit$covariance
  robust <- crossprod(rowsum(influence, data$group))
  errors <- function(f, covariance = if (case$robust) robust else fit$covariance) {
    slopes <- derivatives(f, fit)
    sqrt(rowSums((slopes %*% covariance) * slopes))
  }
  # The two ends of an interval that is normal in `log_value`.
  ends <- function(log_value, se) lapply(c(-1, 1), function(side) exp(log_value + side * qnorm(0.975) * se))
  interval <- function(f) ends(f(theta), errors(f))
  on_grid <- function(f, theta, rows = case$few_rows, t = case$few_times) outer(rows, t, function(r, t) f(theta, r, t))
  log_hazard <- function(theta, r, t) log(t) + model$log_density(theta, r, t) - model$log_survival(theta, r, t)
  log_hazards <- function(theta) on_grid(log_hazard, theta)
  means <- function(theta) sapply(case$few_rows, restricted_mean, model = model, theta = theta, max(case$few_times))
  cumulative_hazard <- function(theta, r, t) ifelse(t > 0, -model$log_survival(theta, r, t), 0)
  values <- list(
    "log likelihood" = sum(data$weight * row_log_likelihoods(model, data, theta)),
    "coefficients" = unname(model$coefficients(theta)),
    "standard errors" = errors(model$coefficients, fit$covariance),
    "robust standard errors" = errors(model$coefficients, robust),
    "dfbeta" = unname(influence[case$rows, ] %*% t(derivatives(model$coefficients, fit))),
    "curves" = on_grid(cumulative_hazard, theta, case$rows, case$times),
    "hazards" = exp(log_hazards(theta)),
    "hazard intervals" = interval(log_hazards)
  )
  if (!case$has_survival) return(values)

  quantiles <- lapply(case$probabilities, function(p) {
    sapply(case$few_rows, function(row) {
      gap <- function(u) model$log_survival(theta, row, exp(u)) - log(1 - p)
      exp(uniroot(gap, log(case$few_times[1:2]), extendInt = "downX", tol = 1e-14)$root)
    })
  })
  # If log S(q) moves by d, then log q moves by d / (q h(q)).
  quantile_interval <- function(q) {
    se <- errors(function(theta) model$log_survival(theta, case$few_rows, q))
    ends(log(q), se / exp(log_hazard(theta, case$few_rows, q)))
  }
  of_hazard <- interval(function(theta) log(on_grid(cumulative_hazard, theta)))
  c(values, list(
    "survival intervals" = lapply(rev(of_hazard), function(hazard) exp(-hazard)),
    "quantiles" = quantiles,
    "quantile intervals" = lapply(quantiles, quantile_interval),
    "restricted means" = means(theta),
    "restricted mean errors" = errors(means)
  ))
}

# Whether flexsurv can be given the whole case.
flexsurv_takes <- function(data) {
  is.null(data$shift) && is.null(data$stratum) && (is.null(data$lower) || is.null(data$entry)) && all(data$time > 0)
}

# The likelihood at which flexsurv stopped. At its estimate the likelihood here must be the same, or the models differ.
stock_likelihood <- function(model, data, stock) {
  here <- sum(data$weight * row_log_likelihoods(model, data, unname(stock$res.t[, "est"])))
  stopifnot(abs(here - stock$loglik) < 1e-9 * abs(here))
  list("log likelihood, at least flexsurv's" = stock$loglik)
}
