digest <- function(values) {
  values <- unname(as.matrix(values))
  n <- nrow(values)
  rbind(values[round(seq(0, n - 1, length.out = 6)) + 1, , drop = FALSE], cos(seq_len(n) - 1) %*% values, colMeans(values^2))
}

# The likelihood with the first coefficient held at `value`.
profile_loglik <- function(case, fit, value) {
  case$data$others <- fit$x[, -1, drop = FALSE]
  case$data$shift <- value * fit$x[, 1] + if (is.null(case$data$shift)) 0 else case$data$shift
  fit_cox(case, "efron", FALSE, "others")$loglik[2]
}

# One subject who has the predictors of rows[j] from starts[j] on.
history_curve <- function(case, rows, starts, times) {
  if (is.null(case$data$entry)) case$data$entry <- -1
  fit <- fit_cox(case, "efron", case$robust)
  path <- case$data[rows, ]
  path$entry <- starts
  path$time <- c(starts[-1], max(case$data$time))
  path$who <- 1
  curve <- survfit(fit, newdata = path, id = who)
  rbind(look_up(curve, curve$cumhaz, times, 0), look_up(curve, curve$std.err, times, 0))
}

estimators[["cox-diagnostics"]] <- function(case) {
  fit <- fit_cox(case, "efron", FALSE)
  times <- case$times
  values <- list()
  kinds <- c(martingale = "martingale", deviance = "deviance", score = "score", dfbeta = "dfbeta",
             schoenfeld = "schoenfeld", scaled_schoenfeld = "scaledsch")
  for (kind in names(kinds)) values[[paste(kind, "residuals")]] <- digest(residuals(fit, kinds[[kind]]))
  for (scale in c("km", "rank", "log", "identity")) {
    values[[paste("proportional hazards,", scale)]] <- unname(cox.zph(fit, scale)$table[, "chisq"])
  }
  without <- function(term) fit_cox(case, "efron", FALSE, setdiff(case$predictors, term))$loglik[2]
  end <- function(side) {
    fallen <- function(value) profile_loglik(case, fit, value) - fit$loglik[2] + qchisq(0.95, 1) / 2
    uniroot(fallen, coef(fit)[1] + side * c(0, 4) * sqrt(fit$var[1, 1]), tol = 1e-14)$root
  }
  conditional <- lapply(case$rows, function(row) history_curve(case, row, times[5], times[-(1:6)]))
  c(values, list(
    "term tests" = unname(2 * (fit$loglik[2] - sapply(case$predictors, without))),
    "AIC" = AIC(fit),
    "profile" = c(profile_loglik(case, fit, 0), end(-1), end(1)),
    "conditional curves" = lapply(1:2, function(part) by_row(conditional, function(curve) curve[part, ])),
    "history" = history_curve(case, case$rows[1:3], c(0, times[c(4, 7)]), times),
    "concordance" = unname(concordance(fit, timefix = FALSE)$concordance)
  ))
}

estimators[["cox-formula"]] <- function(case) {
  terms <- c("relevel(x1, 'large')", "splines::ns(x0, df = 3)", "log(x2) * x5", "splines::bs(x3, df = 4)")
  fit <- fit_cox(case, "efron", case$robust, terms)
  new <- case$data[case$rows, ]
  new$x0 <- c(20, 50, 60, 95)
  new$x3 <- c(0.5, 5, 9, 90)
  X <- suppressWarnings(model.matrix(fit, data = new))
  gaps <- sweep(X[-1, ], 2, X[1, ])
  wald <- function(at) c(coef(fit)[at] %*% solve(vcov(fit)[at, at], coef(fit)[at]))
  list(
    "coefficients" = unname(coef(fit)),
    "new rows" = c(X %*% coef(fit)) + if (is.null(new$shift)) 0 else new$shift,
    "hazard ratios" = unname(rbind(c(gaps %*% coef(fit)), sqrt(diag(gaps %*% vcov(fit) %*% t(gaps))))),
    "term Wald tests" = unname(sapply(fit$assign, wald)),
    "proportional hazards" = unname(cox.zph(fit)$table[, "chisq"])
  )
}

# Every predictor also times log(t), on rows cut at every event time.
estimators[["cox-log-time"]] <- function(case) {
  whole <- case$data
  if (is.null(whole$entry)) whole$entry <- 0
  cuts <- sort(unique(whole$time[whole$event]))
  with_interactions <- function(data) {
    data[paste0(case$predictors, "t")] <- data[case$predictors] * log(data$time)
    data
  }
  case$data <- with_interactions(survSplit(Surv(entry, time, event) ~ ., whole, cut = cuts))
  terms <- c(case$predictors, paste0(case$predictors, "t"))
  fit <- fit_cox(case, "efron", FALSE, terms)
  curve <- function(row) {
    path <- whole[rep(row, length(cuts)), ]
    path$entry <- c(0, head(cuts, -1))
    path$time <- cuts
    path$who <- 1
    fitted <- survfit(fit, newdata = with_interactions(path), id = who, se.fit = FALSE)
    look_up(fitted, fitted$cumhaz, case$times * (1 + 1e-12), 0)
  }
  list(
    "coefficients" = unname(coef(fit)),
    "standard errors" = unname(sqrt(diag(vcov(fit)))),
    "robust standard errors" = unname(sqrt(diag(vcov(fit_cox(case, "efron", TRUE, terms))))),
    "log likelihood" = fit$loglik[2],
    "curves" = by_row(case$rows, curve)
  )
}
