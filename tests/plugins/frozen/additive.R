# Writes additive.json: mgcv's cox.ph with the penalties that the manual gives for Additive, and with its own smoothing.
# Rscript additive.R
library(mgcv)
set.seed(1)
n <- 420
d <- data.frame(
  a = sample(rep(seq(-2, 2, length.out = 21), n / 21)), b = sample(rep(exp(seq(0, 4, length.out = 21)), n / 21)),
  g = factor(sample(c("p", "q", "r"), n, TRUE))
)
time <- rexp(n, exp(cos(1.5 * d$a) + 0.3 * log(d$b) + c(0, 0.5, -0.3)[d$g]))
d$time <- ceiling(200 * pmin(time, 1)) / 200
d$event <- as.numeric(time < 1)

k <- 8
penalty <- c(linear = 3, curved = 2, categorical = 5)
unit <- function(x) (x - min(x)) / diff(range(x))
line <- function(x) cbind(x / sqrt(mean((x - mean(x))^2)))
curve <- function(x) {
  axis <- data.frame(u = 0.75 * unit(rank(x)) + 0.25 * unit(x))
  smoothCon(s(u, bs = "ps", k = k), axis, knots = list(u = (-3:k) / (k - 3)), scale.penalty = FALSE)[[1]]
}
# The precision of the B-splines' coefficients: second differences, the slope, and the constant, which Cox ignores.
bends <- curve(d$a)$S[[1]]
slope <- seq_len(k) - mean(seq_len(k))
precision <- 2 / k * (sum(1 / eigen(bends)$values[1:(k - 2)]) * bends + outer(slope, slope) / sum(slope^2)) + 1

parts <- list(La = line(d$a), Ca = curve(d$a)$X, Lb = line(d$b), Cb = curve(d$b)$X, G = model.matrix(~ g - 1, d))
fixed <- function(matrix, kind) list(matrix, sp = penalty[[kind]])
fit <- gam(
  time ~ La + Ca + Lb + Cb + G, family = cox.ph(), data = c(d, parts), weights = event,
  paraPen = list(
    La = fixed(diag(1), "linear"), Ca = fixed(precision, "curved"), Lb = fixed(diag(1), "linear"),
    Cb = fixed(precision, "curved"), G = fixed(diag(3), "categorical")
  ),
  control = gam.control(epsilon = 1e-12)
)
owner <- rep(c("a", "b", "g"), c(k + 1, k + 1, 3))
centred <- scale(do.call(cbind, parts), scale = FALSE)
of_a <- centred[1:5, owner == "a"]
own <- gam(time ~ s(a) + s(b) + s(g, bs = "re"), family = cox.ph(), data = d, weights = event)

jsonlite::write_json(
  list(
    data = as.list(d), score = c(centred %*% coef(fit)), edf = as.numeric(tapply(fit$edf, owner, sum)),
    se_of_a = unname(sqrt(rowSums((of_a %*% fit$Vp[owner == "a", owner == "a"]) * of_a))),
    learned_score = c(scale(own$linear.predictors, scale = FALSE))
  ),
  "additive.json", digits = 12
)
