estimators[["metrics"]] <- function(case) {
  data <- case$data
  y <- if (is.null(data$entry)) Surv(data$time, data$cause == 1) else Surv(data$entry, data$time, data$cause == 1)
  pairs <- function(score, ...) {
    strata <- if (is.null(data$stratum)) rep(1, nrow(data)) else data$stratum
    concordancefit(y, score, strata, data$weight, cluster = data$group, reverse = TRUE, influence = 1, timefix = FALSE, ...)
  }
  harrell <- pairs(case$risk)
  other <- pairs(case$arm)
  values <- list(
    "Harrell's C" = harrell$concordance,
    "its error" = sqrt(harrell$var),
    "paired difference" = c(harrell$concordance - other$concordance, sqrt(sum((harrell$dfbeta - other$dfbeta)^2)))
  )
  if (!is.null(data$entry)) return(values)
  if (max(data$cause) == 1) {
    uno <- pairs(case$risk, timewt = "n/G2", ymax = max(case$horizons))
    values <- c(values, list("Uno's C" = uno$concordance, "Uno's error" = sqrt(uno$var)))
  }
  if (any(data$weight %% 1 != 0)) return(values)
  # Score takes no weights, so whole ones become repeated rows.
  rows <- rep(data$row, data$weight)
  Hist <- prodlim::Hist
  scored <- riskRegression::Score(list(case$predicted[rows, ]), Hist(time, cause) ~ 1, data[rows, c("time", "cause")],
                                  times = case$horizons, cause = 1, null.model = FALSE, se.fit = FALSE)
  brier <- scored$Brier$score$Brier
  integral <- sum(diff(case$horizons) * (head(brier, -1) + brier[-1]) / 2) / diff(range(case$horizons))
  c(values, list("Brier score" = brier, "integrated Brier score" = integral, "AUC" = scored$AUC$score$AUC))
}

estimators[["group-tests"]] <- function(case) {
  data <- case$data
  data$arm <- factor(case$arm)
  case$data <- data
  if (case$robust || !is.null(data$entry)) {
    # survdiff takes neither clusters nor entry. Cox's score test is the same test when robust, or without ties.
    fit <- fit_cox(case, "breslow", case$robust, "arm")
    return(list("log-rank" = if (case$robust) c(fit$rscore) else fit$score))
  }
  repeated <- data[rep(data$row, data$weight), ]
  test <- function(rho) survdiff(model_formula(case, "arm"), repeated, rho = rho)$chisq
  means <- summary(survfit(Surv(time, event) ~ arm, repeated), rmean = case$horizons[2])$table
  difference <- rbind(means[-1, "rmean"] - means[1, "rmean"], sqrt(means[-1, "se(rmean)"]^2 + means[1, "se(rmean)"]^2))
  list("log-rank" = test(0), "early weights" = test(1), "restricted mean difference" = unname(difference))
}
