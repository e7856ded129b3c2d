# Writes fine_gray.json, which tests/plugins/test_fine_gray_inference.py reads. Run it in this folder.
suppressMessages({library(survival); library(cmprsk); library(jsonlite)})

set.seed(1)
n <- 48
data <- data.frame(id = 1:n, x = round(rnorm(n), 1), g = sample(c("a", "b", "c"), n, TRUE), s = rep(1:2, n / 2),
                   code = sample(0:3, n, TRUE, c(3, 4, 2, 1)), count = sample(3, n, TRUE), family = sample(16, n, TRUE),
                   shift = round(runif(n), 1))
data$time <- pmin(ceiling(rexp(n, exp(0.4 * data$x) / 6)), 16)
data$entry <- floor(data$time * runif(n) * (runif(n) < 0.4))
new <- data.frame(x = c(1, -0.5), g = c("b", "c"), s = 1, shift = 0)
times <- c(2, 5, 9)

fit_case <- function(cause = 1, ties = "efron", entry = FALSE, strata = FALSE, counts = FALSE, families = FALSE,
                     offset = FALSE, fractions = FALSE) {
  # finegray ignores case weights when it estimates censoring, so counts are given to it as repeated rows, and
  # fractions only with all censoring at the end.
  d <- data[rep(1:n, if (counts) data$count else rep(1, n)), ]
  d <- transform(d, copy = seq_along(id), state = factor(code, 0:3), unit = if (families) family else id)
  d$w <- if (fractions) 0.5 + d$shift else 1
  if (fractions) d$time[d$code == 0] <- 17
  outcome <- if (entry) "Surv(entry, time, state)" else "Surv(time, state)"
  by <- if (strata) "+ strata(s)"
  long <- finegray(as.formula(paste(outcome, "~ x + g + s + shift + id + unit", by)), d, etype = cause, id = copy,
                   weights = w)
  model <- as.formula(paste("Surv(fgstart, fgstop, fgstatus) ~ x + g", by, if (offset) "+ offset(shift)"))
  fit <- coxph(model, long, weights = fgwt, cluster = unit, ties = ties, eps = 1e-11, model = TRUE)
  b <- coef(fit)
  V <- vcov(fit)

  # Sums over a subject's pieces carry its case weight, which only dfbeta is to keep.
  weight <- unname(drop(rowsum(d$w, d$id)))
  by_row <- function(type) unname(rowsum(residuals(fit, type, weighted = TRUE), long$id))
  events <- long[long$fgstatus == 1, ]
  events <- events[order(if (strata) events$s else 0 * events$s, events$fgstop), ]
  by_event <- function(type) unname(residuals(fit, type, weighted = FALSE))[!duplicated(events$id), ]

  # The robust score test of x g(t), from coxph's own score residuals on follow-up cut at every event.
  robust_test <- function(g) {
    cut <- survSplit(Surv(fgstart, fgstop, fgstatus) ~ ., long, cut = unique(events$fgstop))
    cut$trend <- model.matrix(~ x + g, cut)[, -1] * g(cut$fgstop)
    wide <- coxph(update(model, . ~ . + trend), cut, weights = fgwt, ties = ties, robust = FALSE,
                  init = c(b, 0, 0, 0), iter.max = 0, model = TRUE)
    u <- rowsum(residuals(wide, "score") * cut$fgwt, cut$unit)
    information <- solve(wide$var)
    s <- u[, 4:6] - u[, 1:3] %*% solve(information[1:3, 1:3], information[1:3, 4:6])
    sapply(list(1, 2:3, 1:3), function(j) {
      part <- s[, j, drop = FALSE]
      drop(colSums(part) %*% solve(crossprod(part), colSums(part)))
    })
  }
  km <- cox.zph(fit, "km")
  # cox.zph would rank the pieces into which finegray cuts follow-up, so it is given the ranks of the subjects.
  ranks <- approxfun(d$time, rank(d$time), ties = mean, rule = 2)
  zph <- function(transform) unname(cox.zph(fit, transform)$table[, "chisq"])

  ratio <- function(w) c(sum(w * b), sqrt(drop(w %*% V %*% w)))
  wald <- function(j) drop(b[j] %*% solve(V[j, j], b[j]))
  curves <- lapply(1:2, function(i) summary(survfit(fit, new[i, ]), times, extend = TRUE))
  list(
    coef = unname(b), covariance = unname(V), wald = c(wald(1), wald(2:3)), wald_all = drop(fit$wald.test),
    contrast = ratio(c(2, 1, -1)), between_new_rows = ratio(c(1.5, 1, -1)),
    martingale = drop(by_row("martingale")) / weight, score = by_row("score") / weight, dfbeta = by_row("dfbeta"),
    deviance = if (all(weight == 1)) unname(residuals(fit, "deviance", collapse = long$id, weighted = TRUE)),
    schoenfeld = by_event("schoenfeld"), scaled_schoenfeld = by_event("scaledsch"),
    zph = list(km = zph("km"), identity = zph("identity"), log = zph("log"), rank = zph(ranks)),
    robust = list(km = robust_test(approxfun(km$time, km$x, ties = mean, rule = 2)), identity = robust_test(identity)),
    incidence = t(sapply(curves, function(curve) 1 - curve$surv)),
    incidence_se = t(sapply(curves, function(curve) curve$std.err))
  )
}

# crr and finegray order an event and a censoring at the same time differently, so here censoring comes later.
crr_case <- function() {
  fit <- with(data, crr(time + (code == 0) / 2, code, model.matrix(~ x + g)[, -1], gtol = 1e-13, maxiter = 50))
  curves <- predict(fit, rbind(c(1, 1, 0), c(-0.5, 0, 1)))
  list(coef = unname(fit$coef), schoenfeld_by_time = unname(fit$res),
       incidence = t(curves[findInterval(times, curves[, 1]), -1]))
}

cases <- list(
  efron = fit_case(), breslow = fit_case(ties = "breslow"), second_cause = fit_case(cause = 2),
  entry = fit_case(entry = TRUE), strata = fit_case(strata = TRUE), families = fit_case(families = TRUE),
  offset = fit_case(offset = TRUE), counts = fit_case(ties = "breslow", counts = TRUE),
  fractions = fit_case(fractions = TRUE)
)
versions <- sapply(c("survival", "cmprsk"), function(name) packageDescription(name)$Version, simplify = FALSE)
write_json(list(versions = versions, data = data, new = new, times = times, cases = cases, crr = crr_case()),
           "fine_gray.json", digits = I(12), auto_unbox = TRUE, dataframe = "columns")
