# Times glmnet's lasso path on a sparse problem. time_glmnet.py writes the problem, runs this, and reads the answer.
#   Rscript time_glmnet.R FOLDER THRESH
arguments <- commandArgs(trailingOnly = TRUE)
path_of <- function(name) file.path(arguments[1], name)
read <- function(name) readBin(path_of(name), "double", file.size(path_of(name)) / 8, endian = "little")
write <- function(values, name) writeBin(as.double(values), path_of(name), endian = "little")

suppressMessages(library(glmnet))
y <- survival::Surv(read("time"), read("event"))
starts <- read("starts")
x <- Matrix::sparseMatrix(
  i = read("rows"), p = starts, x = read("values"), dims = c(nrow(y), length(starts) - 1), index1 = FALSE
)
lambda <- read("lambda")

seconds <- system.time(
  fit <- glmnet(x, y, "cox", lambda = lambda, cox.ties = "breslow", control = list(thresh = as.double(arguments[2])))
)
write(c(seconds[["elapsed"]], seconds[["user.self"]] + seconds[["sys.self"]]), "seconds")
write(as.matrix(fit$beta), "coef")
