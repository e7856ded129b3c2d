# Prints the values from R that tests/plugins/test_cox_tests.py, tests/framework/test_close_of_follow_up.py and
# tests/framework/test_group_tests.py hold. Made with survival 3.8-12, riskRegression 2026.03.11 and cmprsk 2.2-12.
suppressMessages({library(survival); library(riskRegression); library(cmprsk)})
options(digits = 10)

A <- data.frame(
  time = c(2, 3, 3, 3, 5, 6, 6, 8, 9, 11), event = c(1, 1, 1, 0, 1, 1, 1, 0, 1, 0),
  x = c(1.5, 0, 2, 1, -1, .5, 1, -.5, 0, -1.5), z = c(0, 1, 1, 0, 1, 0, 0, 1, 0, 1),
  entry = c(0, 0, 1, 2, 3, 0, 5, 2, 6, 4), w = c(1, 2, 1, 3, 1, 2, 1, 1, 2, 1) / 3, id = c(1, 1, 2, 3, 4, 5, 5, 6, 7, 7))

# The robust score test for x * t and z * t, from coxph's own score residuals on follow-up cut at every event.
fit <- coxph(Surv(entry, time, event) ~ x + z, A, weights = w, cluster = id, eps = 1e-11)
cut <- survSplit(Surv(entry, time, event) ~ ., A, cut = unique(A$time[A$event == 1]))
wide <- coxph(Surv(entry, time, event) ~ x + z + I(x * t) + I(z * t), transform(cut, t = time), weights = w,
              robust = FALSE, init = c(coef(fit), 0, 0), iter.max = 0)
u <- rowsum(residuals(wide, "score") * cut$w, cut$id)
information <- solve(wide$var)
s <- u[, 3:4] - u[, 1:2] %*% solve(information[1:2, 1:2], information[1:2, 3:4])
cat("robust test", colSums(s)^2 / colSums(s^2), colSums(s) %*% solve(crossprod(s), colSums(s)), "\n")
cat("cox.zph", cox.zph(fit, "identity")$table[, "chisq"], "\n")

# Terms with their interactions, on the veterans' trial.
loglik <- function(formula) coxph(update(Surv(time, status) ~ 1, formula), veteran)$loglik[2]
without <- c(loglik(~ celltype + karno), loglik(~ trt + karno), loglik(~ trt * celltype), loglik(~ trt + celltype + karno))
cat("trt, celltype, karno, trt:celltype", 2 * (loglik(~ trt * celltype + karno) - without), "\n")

# Data A closed at time 7. Score is wrong at 7 itself, so it is asked just before.
closed <- data.frame(time = pmin(A$time, 7), event = A$event * (A$time <= 7))
scores <- Score(list(matrix(plogis(A$x))), Hist(time, event) ~ 1, closed, times = 7 - 1e-6, null.model = FALSE)
cat("AUC", scores$AUC$score$AUC, "Brier", scores$Brier$score$Brier, scores$Brier$score$se * sqrt(9 / 10), "\n")

# Many groups.
i <- 0:5399
many <- data.frame(time = (i * 7919) %% 601 + 1, code = (i * i) %% 7 %% 3, group = i %% 1800)
cat("log-rank, 1,800 groups", survdiff(Surv(time, code > 0) ~ group, many)$chisq, "\n")
cat("Gray, 40 groups", with(many, cuminc(time, code, group %% 40, strata = i %/% 2700))$Tests[1, "stat"], "\n")
