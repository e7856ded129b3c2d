# Royston-Parmar models with 3 degrees of freedom: by flexsurv, as in likelihood.R, and by rstpm2.

# Quantiles of the log event times, with intervals at their middles and rows repeated by their weights.
event_quantiles <- function(data, shares) {
  middles <- (lower_ends(data) + data$time) / 2
  unname(quantile(rep(log(middles[data$event]), data$weight[data$event]), shares))
}
place_knots <- function(data) event_quantiles(data, 0:3 / 3)

# theta is in flexsurv's order: each gamma by stratum, the slopes of gamma0, and those of the other gammas.
spline_model <- function(case, scale, varying) {
  data <- case$data
  X <- columns_of(case, case$predictors)
  Z <- columns_of(case, varying)
  stratum <- strata_of(data)
  knots <- lapply(split(data, stratum), place_knots)
  offset <- if (is.null(data$shift)) 0 * stratum else data$shift
  slopes <- 4 * max(stratum) + seq_len(ncol(X))
  over_time <- function(theta) matrix(theta[max(slopes) + seq_len(3 * ncol(Z))], ncol(Z), 3)
  gammas <- function(theta) {
    intercepts <- matrix(theta[seq_len(4 * max(stratum))], ncol = 4)
    intercepts[stratum, ] + cbind(X %*% theta[slopes] + offset, Z %*% over_time(theta))
  }
  by_stratum <- function(f) {
    function(theta, rows, t) {
      gamma <- gammas(theta)
      values <- numeric(length(rows))
      for (own in split(seq_along(rows), stratum[rows])) {
        values[own] <- f(t[own], gamma[rows[own], , drop = FALSE], knots[[stratum[rows[own[1]]]]])
      }
      values
    }
  }
  # riskset gives an effect that varies at the median event time.
  at_median <- basis(knots[[1]], event_quantiles(data, 0.5))[-1]
  list(
    knots = knots[[1]],
    log_density = by_stratum(function(t, gamma, knots) dsurvspline(t, gamma, knots = knots, scale = scale, log = TRUE)),
    log_survival = by_stratum(function(t, gamma, knots) -Hsurvspline(t, gamma, knots = knots, scale = scale)),
    slope = by_stratum(function(t, gamma, knots) rowSums(dbasis(knots, log(t)) * gamma)),
    coefficients = function(theta) theta[slopes] + c(over_time(theta) %*% at_median, numeric(ncol(X) - ncol(Z)))
  )
}

has_positive_hazards <- function(model, data, theta) {
  times <- exp(seq(log(min(data$time) / 2), log(max(data$time)), length.out = 200))
  all(outer(data$row, times, function(rows, t) model$slope(theta, rows, t)) > 0)
}

# rstpm2 has another basis and its own likelihood, which is polished in the same way.
rstpm2_values <- function(case, scale) {
  suppressMessages(library(rstpm2))
  link <- c(hazard = "PH", odds = "PO", normal = "probit")[[scale]]
  stock <- stpm2(model_formula(case), case$data, df = 3, link.type = link)
  log_likelihood <- function(theta) sum(stock@logli(theta))
  fit <- polish(log_likelihood, list(theta = stock@coef, covariance = stock@vcov), last_step = 1e-8)
  stock@coef <- stock@fullcoef <- fit$theta
  hazard <- function(row) {
    c(predict(stock, transform(case$data[rep(row, length(case$times)), ], time = case$times), "cumhaz"))
  }
  list(
    "log likelihood by rstpm2" = log_likelihood(fit$theta),
    "coefficients by rstpm2" = unname(fit$theta[1 + seq_len(ncol(columns_of(case, case$predictors)))]),
    "curves by rstpm2" = unname(by_row(case$rows, hazard))
  )
}

spline_values <- function(case, scale, varying = NULL) {
  suppressMessages(library(flexsurv))
  data <- case$data
  data$y <- response_of(data)
  model <- spline_model(case, scale, varying)
  anc <- if (!is.null(varying)) setNames(rep(list(reformulate(varying)), 3), paste0("gamma", 1:3))
  formula <- reformulate(case$predictors, "y")
  # With intervals or weights flexsurv places knots a little differently, so it is then given these.
  is_plain <- is.null(data$lower) && all(data$weight == 1) && is.null(data$stratum)
  stock <- try(silent = TRUE, if (is_plain) {
    flexsurvspline(formula, data, k = 2, scale = scale, anc = anc)
  } else {
    inner <- model$knots[2:3]
    flexsurvspline(formula, data, weight, knots = inner, bknots = model$knots[c(1, 4)], scale = scale, anc = anc)
  })
  # flexsurv's own start can fail, so the maximum is sought from a line that roughly gives a constant hazard.
  line <- c(log(sum(data$event) / sum(data$time - entries(data))), 1, 0, 0) / if (scale == "normal") 2 else 1
  slopes <- ncol(columns_of(case, case$predictors)) + 3 * ncol(columns_of(case, varying))
  fit <- maximise(model, data, c(rep(line, each = max(strata_of(data))), numeric(slopes)))
  if (!has_positive_hazards(model, data, fit$theta)) stop("The maximum has a negative hazard. Choose another case.")
  was_fitted <- flexsurv_takes(data) && !inherits(stock, "try-error")
  is_valid <- was_fitted && has_positive_hazards(model, data, unname(stock$res.t[, "est"]))
  c(
    likelihood_values(case, model, fit),
    if (is_valid) stock_likelihood(model, data, stock),
    if (is_plain && is.null(varying) && is.null(data$shift)) rstpm2_values(case, scale)
  )
}

for (scale in c("hazard", "odds", "normal")) local({
  own <- scale
  estimators[[paste0("royston-parmar-", own)]] <<- function(case) spline_values(case, own)
  estimators[[paste0("royston-parmar-", own, "-varying")]] <<- function(case) spline_values(case, own, "x0")
})
