# Writes curves_without_model.json: Turnbull curves from survfit, and smoothed hazards from muhaz, with their data.
# Run in this folder: Rscript curves_without_model.R
library(survival)
set.seed(1)

# survfit's EM stops at a change of 5e-5. It is near its limit only where intervals are short and all have mass.
visits <- function(n, exact, weighted) {
  time <- rweibull(n, 1.5, 4)
  lower <- pmax(floor(time) - rbinom(n, 1, 0.15), 0)
  upper <- ceiling(time) + rbinom(n, 1, 0.15)
  seen <- runif(n) < exact
  lower[seen] <- upper[seen] <- ceiling(time[seen])
  last <- sample(3:7, n, replace = TRUE)
  lost <- upper > last
  lower[lost] <- pmin(lower, last)[lost] - seen[lost] * (lower[lost] <= last[lost])
  upper[lost] <- NA
  weight <- if (weighted) sample(1:3, n, replace = TRUE) else rep(1, n)
  fit <- survfit(Surv(lower, upper, type = "interval2") ~ 1, weights = weight)
  list(lower = lower, upper = upper, weight = weight, times = 1:6, survival = summary(fit, times = 1:6)$surv)
}

# muhaz counts tied events one after another, so these times have no ties. It too ends where 10 are at risk.
event_time <- rweibull(100, 1.3, 5)
censoring <- runif(100, 0, 14)
time <- round(pmin(event_time, censoring), 5)
event <- as.integer(event_time <= censoring)
stopifnot(!anyDuplicated(time))
smooth <- function(bandwidth) {
  fit <- muhaz::muhaz(time, event, min.time = 0, max.time = sort(time, decreasing = TRUE)[10], bw.grid = bandwidth,
                      bw.method = "global", b.cor = "both", n.est.grid = 41)
  list(bandwidth = bandwidth, times = fit$est.grid, hazard = fit$haz.est)
}

frozen <- list(
  survfit = list(visits(200, 0, FALSE), visits(200, 0.3, TRUE)),
  muhaz = list(time = time, event = event, fits = lapply(c(0.4, 2), smooth))
)
jsonlite::write_json(frozen, "curves_without_model.json", digits = NA, auto_unbox = TRUE, na = "null")
