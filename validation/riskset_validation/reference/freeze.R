# Answers the request that freeze.py writes: Rscript freeze.R REQUEST ANSWERS
# Each file under r/ adds functions to `estimators`. One takes a case and returns a list of quantities.
library(survival)

tight <- coxph.control(eps = 1e-14, toler.chol = 1e-15, iter.max = 100, timefix = FALSE)

read_case <- function(case) {
  data <- as.data.frame(case$data)
  for (name in names(case$levels)) data[[name]] <- factor(data[[name]], case$levels[[name]])
  data$event <- data$cause > 0
  data$row <- seq_len(nrow(data))
  data$id <- if (is.null(data$subject)) data$row else data$subject
  data$group <- if (is.null(data$cluster)) data$id else data$cluster
  case$data <- data
  case$predictors <- grep("^x[0-9]+$", names(data), value = TRUE)
  # R's own rule for when a variance is robust, spelt out so that every call can be given clusters.
  case$robust <- !is.null(data$cluster) || any(data$weight %% 1 != 0) || anyDuplicated(data$id[data$event]) > 0
  case
}

model_formula <- function(case, terms = case$predictors, status = "event", strata = TRUE) {
  data <- case$data
  if (strata && !is.null(data$stratum)) terms <- c(terms, "strata(stratum)")
  if (!is.null(data$shift)) terms <- c(terms, "offset(shift)")
  response <- sprintf("Surv(%stime, %s)", if (is.null(data$entry)) "" else "entry, ", status)
  as.formula(paste(response, "~", paste(c("1", terms), collapse = " + ")), env = parent.frame())
}

# Step curves of one survfit at `times`, looked up here because summary() drops times before the first entry.
look_up <- function(fit, values, times, start) c(start, values)[findInterval(times, fit$time) + 1]

by_row <- function(items, value) do.call(rbind, lapply(items, value))

estimators <- list()
for (file in list.files("r", full.names = TRUE)) source(file)

paths <- commandArgs(trailingOnly = TRUE)
request <- jsonlite::read_json(paths[1], simplifyVector = TRUE)
answers <- Map(
  function(name, cases) lapply(cases, function(case) c(case["checksum"], estimators[[name]](read_case(case)))),
  names(request), request
)
packages <- intersect(c("survival", "glmnet", "cmprsk", "riskRegression", "flexsurv", "rstpm2"), loadedNamespaces())
answers$versions <- c(
  list(R = as.character(getRversion())),
  setNames(lapply(packages, function(name) as.character(packageVersion(name))), paste("R", packages))
)
jsonlite::write_json(answers, paths[2], auto_unbox = TRUE, digits = I(15), na = "null")
