# Times one parametric fit in R. time_parametric.py writes the data, runs this, and reads the answer.
#   Rscript time_parametric.R FOLDER PACKAGE
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(survival))
suppressMessages(library(arguments[2], character.only = TRUE))
data <- read.csv(file.path(arguments[1], "data.csv"))
columns <- setdiff(names(data), c("time", "event"))
formula <- reformulate(columns, "Surv(time, event)")

seconds <- system.time(
  fit <- switch(arguments[2],
    survival = survreg(formula, data),
    flexsurv = flexsurvreg(formula, data = data, dist = "gengamma"),
    rstpm2 = stpm2(formula, data, df = 3),
    mgcv = gam(reformulate(sprintf("s(%s)", columns), "time"), cox.ph(), data, weights = event)
  )
)
values <- if (arguments[2] == "mgcv") scale(fit$linear.predictors[1:20], scale = FALSE) else coef(fit)[columns]
answer <- c(seconds[["elapsed"]], seconds[["user.self"]] + seconds[["sys.self"]], values)
writeBin(unname(answer), file.path(arguments[1], "answer"), endian = "little")
