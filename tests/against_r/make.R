# Writes data.csv and results.json, which the tests in this folder read. Run it from this folder.

suppressPackageStartupMessages({
  library(brglm2)
  library(car)
  library(glmnet)
  library(logistf)
  library(nnet)
  library(sandwich)
  library(survey)
})

# ---- The data ----

set.seed(1)
n <- 240
data <- data.frame(age = rnorm(n, 5, 1.5), dose = rexp(n), smoker = rbinom(n, 1, 0.3))
data$mass <- 3 * (data$dose + rnorm(n))
data$noise <- rnorm(n, sd = 0.3)
data$g <- sample(20, n, replace = TRUE)
z <- with(data, -1.5 + 0.4 * age - 0.9 * dose + smoker + 0.05 * mass + rnorm(20, sd = 0.5)[g])
data$y <- rbinom(n, 1, plogis(z))
data$m <- sample(9, n, replace = TRUE)
data$k <- rbinom(n, data$m, plogis(z))
data$labels <- max.col(cbind(0, z, data$dose - 1) - log(matrix(rexp(3 * n), n))) - 1
data$w <- sample(4, n, replace = TRUE)
data$v <- exp(rnorm(n, 3))
data$o <- rnorm(n, sd = 0.5)
data$exposed <- data$y * rbinom(n, 1, 0.1) # only ever with the event, so it separates those rows
data$foldid <- sample(4, n, replace = TRUE)
write.csv(round(data, 2), "data.csv", row.names = FALSE, quote = FALSE)

data <- read.csv("data.csv")
invisible(list2env(data, globalenv()))
X <- data$X <- as.matrix(data[1:5])

settings <- list(
  a = 0.02, r = 0.4, s = c(0.12, 0.06, 0.03, 0.01, 0.003, 0.0005), f = c(0, 1, 2, 4, 0.5),
  lower = c(0, -0.5, -1, 0, 0), upper = c(0.2, 1, 0.6, 1, 1)
)
invisible(list2env(settings, globalenv()))

# ---- Each method, run to convergence ----

converged <- function(method, ...) {
  tolerances <- list(...)
  function(...) {
    call <- as.call(c(method, as.list(sys.call())[-1], tolerances))
    eval(call, parent.frame())
  }
}
glm <- converged(quote(stats::glm), epsilon = 1e-13, maxit = 200)
svyglm <- converged(quote(survey::svyglm), epsilon = 1e-13)
multinom <- converged(quote(nnet::multinom), reltol = 1e-16, maxit = 1000, trace = FALSE)
glmnet <- converged(quote(glmnet::glmnet), thresh = 1e-20, maxit = 1e8)
cv.glmnet <- converged(quote(glmnet::cv.glmnet), thresh = 1e-20, maxit = 1e8)
logistf <- converged(
  quote(logistf::logistf),
  control = logistf.control(maxit = 500, xconv = 1e-11, gconv = 1e-11),
  plcontrol = logistpl.control(maxit = 500, xconv = 1e-11, lconv = 1e-11)
)
glmnet.control(fdev = 0, epsnr = 1e-12, mxitnr = 1000)

# confint interpolates a profile, whose default grid gives only three digits.
confint <- function(fit) {
  stats::confint(profile(fit, alpha = 0.04, del = 0.01, maxsteps = 400))
}

# ---- Maximum likelihood ----

errors <- function(covariance) sqrt(diag(covariance))

likelihood <- function(fit) {
  list(
    estimate = coef(fit), std_error = errors(vcov(fit)), log_likelihood = c(logLik(fit)),
    deviance = deviance(fit), aic = AIC(fit)
  )
}

wald <- function(fit) {
  p_value <- 2 * pnorm(-abs(coef(fit) / errors(vcov(fit))))
  c(likelihood(fit), list(
    p_value = p_value, null_deviance = fit$null.deviance, df_residual = fit$df.residual
  ))
}

# `repeated` is the same model, with each row as often as its frequency says.
binomial_case <- function(fit, repeated = fit, clusters = g) {
  limits <- confint(fit)
  list(
    wald = wald(fit),
    profile = list(lower = limits[, 1], upper = limits[, 2]),
    robust = list(
      HC0 = errors(vcovHC(repeated, "HC0")),
      HC1 = errors(vcovHC(repeated, "HC1")),
      clustered_HC0 = errors(vcovCL(repeated, clusters, "HC0", cadjust = FALSE)),
      clustered_HC1 = errors(vcovCL(repeated, clusters, "HC1")),
      clustered = errors(vcovCL(repeated, clusters)),
      row_clusters = errors(sandwich(fit))
    )
  )
}

rows <- rep(seq_len(n), w)
binomial_cases <- list(
  binary = binomial_case(glm(y ~ X, binomial)),
  no_intercept = binomial_case(glm(y ~ 0 + X, binomial)),
  offset = binomial_case(glm(y ~ X, binomial, offset = o)),
  trials = binomial_case(glm(cbind(k, m - k) ~ X, binomial)),
  weights = binomial_case(
    glm(y ~ X, binomial, weights = w), glm(y[rows] ~ X[rows, ], binomial), g[rows]
  ),
  everything = binomial_case(
    glm(cbind(k, m - k) ~ X, binomial, weights = w, offset = o),
    glm(cbind(k, m - k)[rows, ] ~ X[rows, ], binomial, offset = o[rows]), g[rows]
  )
)

multinomial_case <- function(fit) {
  modifyList(likelihood(fit), list(estimate = c(t(coef(fit)))))
}

multinomial_cases <- list(
  plain = multinomial_case(multinom(labels ~ X)),
  weights = multinomial_case(multinom(labels ~ X, weights = w))
)

# glm's test of rank is tied to epsilon, so this one keeps the default and restarts instead.
aliased <- stats::glm(y ~ X + I(age - 2 * dose) + o, binomial)
aliased <- update(aliased, etastart = aliased$linear.predictors)

# In the limit the exposed rows are fitted exactly, and the rest decide the other terms.
separated <- glm(y ~ X, binomial, subset = exposed == 0)

# ---- Firth's method ----

firth_case <- function(y, X) {
  fit <- glm(y ~ X, binomial, method = brglmFit)
  profiled <- logistf(y ~ X)
  c(likelihood(fit), list(
    lower = profiled$ci.lower, upper = profiled$ci.upper, p_value = profiled$prob,
    penalised_log_likelihood = profiled$loglik[["full"]]
  ))
}

firth_cases <- list(
  separated = firth_case(y, cbind(X, exposed)),
  few_rows = firth_case(y[1:40], X[1:40, 1:3])
)

# ---- Surveys ----

survey_case <- function(fit) {
  limits <- stats::confint(fit)
  list(
    estimate = coef(fit), std_error = errors(vcov(fit)), p_value = coef(summary(fit))[, 4],
    lower = limits[, 1], upper = limits[, 2], df_residual = fit$df.residual
  )
}

by_row <- svydesign(~1, weights = ~v, data = data)
by_cluster <- svydesign(~g, weights = ~v, data = data)
counts <- cbind(k, m - k) ~ X + offset(o)
survey_cases <- list(
  rows = survey_case(svyglm(y ~ X, by_row, family = quasibinomial)),
  clusters = survey_case(svyglm(y ~ X, by_cluster, family = quasibinomial)),
  counts = survey_case(svyglm(counts, by_cluster, family = quasibinomial)),
  domain = survey_case(svyglm(y ~ X, subset(by_cluster, g > 2 & m > 1), family = quasibinomial))
)

# ---- glmnet ----

# Intercept first, for each class, for each lambda.
path_of <- function(fit) {
  each_class <- if (is.list(fit$beta)) coef(fit) else list(coef(fit))
  c(do.call(rbind, lapply(each_class, as.matrix)))
}

penalised <- function(...) path_of(glmnet(X, ..., lambda = s, standardize = FALSE))
glmnet_cases <- list(
  lasso = penalised(y, "binomial"),
  ridge = penalised(y, "binomial", alpha = 0),
  bounded_net = penalised(
    y, "binomial", alpha = r, penalty.factor = f, lower.limits = lower, upper.limits = upper
  ),
  counts = penalised(cbind(m - k, k), "binomial", alpha = r, weights = w, offset = o),
  multinomial_ridge = penalised(labels, "multinomial", alpha = 0),
  multinomial_net = penalised(labels, "multinomial", alpha = r, weights = w)
)

# ---- The R code in the tables of docs/migrating.md ----

numbers <- function(value) {
  if (inherits(value, "glm")) return(c(coef(value), errors(vcov(value))))
  if (inherits(value, "glmnet")) return(path_of(value))
  if (inherits(value, "cv.glmnet")) return(path_of(value$glmnet.fit))
  c(t(as.matrix(value)))
}

page <- readLines("../../docs/migrating.md")
lines <- grep("^\\| `", page[grep("^## From R", page):length(page)], value = TRUE)
cells <- sub("^\\| (.*) \\| .* \\|$", "\\1", lines)
code <- gsub("`", "", unlist(regmatches(cells, gregexpr("`[^`]+`", cells))))
recipes <- sapply(code, function(text) numbers(eval(str2lang(text), globalenv())), simplify = FALSE)

# ---- The file, with a line for each vector ----

packages <- c("base", "brglm2", "car", "glmnet", "logistf", "nnet", "sandwich", "survey")
results <- list(
  versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
  settings = settings, binomial = binomial_cases, multinomial = multinomial_cases,
  aliased = wald(aliased), separated = likelihood(separated), firth = firth_cases,
  survey = survey_cases, glmnet = glmnet_cases, recipes = recipes
)
jsonlite::write_json(
  results, "results.json", auto_unbox = TRUE, digits = I(10), na = "null", pretty = TRUE
)
