# glmnet's response, for some of the rows.
lasso_response <- function(data) {
  y <- if (is.null(data$entry)) Surv(data$time, data$event) else Surv(data$entry, data$time, data$event)
  if (is.null(data$stratum)) y else glmnet::stratifySurv(y, data$stratum)
}

# A subject's weight is shared among its rows by their length.
lasso_weights <- function(data) {
  if (is.null(data$entry)) return(data$weight)
  length <- data$time - data$entry
  data$weight * length / ave(length, data$id, FUN = sum)
}

lasso_deviations <- function(x, data) sqrt(diag(cov.wt(x, lasso_weights(data), method = "ML")$cov))

# Columns x penalties on the original scale. glmnet divides by the rows, and rescales the factors to a mean of 1.
lasso_path <- function(x, data, penalties, alpha, ties, scale = lasso_deviations(x, data), factors = rep(1, ncol(x))) {
  fit <- glmnet::glmnet(
    scale(x, scale = scale), lasso_response(data), "cox",
    weights = data$weight, offset = data$shift, alpha = alpha, standardize = FALSE, penalty.factor = factors,
    lambda = penalties * weighted.mean(data$event, data$weight) * mean(factors),
    cox.ties = ties, control = list(thresh = 1e-24, maxit = 1e8)
  )
  unname(as.matrix(fit$beta)) / scale
}

# cv.glmnet scores by Breslow's deviance and uses one lambda per row for all folds, so each fold is fitted here.
lasso_folds <- function(x, case, ties) {
  data <- case$data
  deviance <- function(rows, beta) {
    glmnet::coxnet.deviance(
      pred = c(scale(x[rows, ], scale = FALSE) %*% beta), y = lasso_response(data[rows, ]), offset = data$shift[rows],
      weights = data$weight[rows], std.weights = FALSE, cox.ties = ties
    )
  }
  size <- c(tapply(lasso_weights(data), case$fold, sum))
  values <- unname(by_row(sort(unique(case$fold)), function(k) {
    train <- which(case$fold != k)
    path <- lasso_path(x[train, ], data[train, ], case$penalties, case$l1_ratio, ties)
    apply(path, 2, function(beta) deviance(data$row, beta) - deviance(train, beta))
  }) / size)
  mean <- apply(values, 2, weighted.mean, size)
  se <- sqrt(apply(sweep(values, 2, mean)^2, 2, weighted.mean, size) / (length(size) - 1))
  best <- which.min(mean)
  list(
    "fold deviances" = values,
    "cross-validation curve" = unname(rbind(mean, se)),
    "chosen penalties" = c(case$penalties[best], max(case$penalties[mean <= mean[best] + se[best]]))
  )
}

lasso_values <- function(case, ties) {
  data <- case$data
  x <- model.matrix(reformulate(case$predictors), data)[, -1]
  scale <- lasso_deviations(x, data)
  last <- function(...) lasso_path(x, data, case$penalties, case$l1_ratio, ties, ...)[, length(case$penalties)]
  gap <- apply(x, 2, function(column) if (length(unique(column)) == 2) diff(range(column)) else NA)
  held_at <- function(beta) {
    coxph(model_formula(case), data, weights = weight, robust = FALSE, ties = ties, init = beta, model = TRUE, x = TRUE,
          control = coxph.control(iter.max = 0, timefix = FALSE))
  }
  held <- held_at(last())
  first <- glmnet::glmnet(
    scale(x, scale = scale), lasso_response(data), "cox",
    weights = data$weight, offset = data$shift, standardize = FALSE, cox.ties = ties, lambda.min.ratio = 0.5
  )$lambda[1]
  c(
    lapply(case$paths, function(alpha) t(lasso_path(x, data, case$penalties, alpha, ties) * scale)),
    list(
      "first penalty" = first / weighted.mean(data$event, data$weight),
      "indicators unscaled" = unname(last(scale = ifelse(is.na(gap), scale, gap)) * scale),
      "penalty factors" = unname(last(factors = case$factors) * scale),
      "curves" = by_row(case$rows, function(row) {
        fit <- survfit(held, newdata = data[row, ], se.fit = FALSE)
        look_up(fit, fit$cumhaz, case$times, 0)
      }),
      "martingale residuals" = unname(residuals(held, "martingale")[case$rows])
    ),
    lasso_folds(x, case, ties)
  )
}

estimators[["lasso-efron"]] <- function(case) lasso_values(case, "efron")
estimators[["lasso-breslow"]] <- function(case) lasso_values(case, "breslow")
