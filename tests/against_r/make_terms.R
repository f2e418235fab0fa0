# Writes terms.csv and terms.json, which test_terms.py reads. Run it from this folder.

suppressPackageStartupMessages({
  library(car)
  library(nnet)
  library(sandwich)
  library(survey)
})

set.seed(2)
n <- 200
data <- data.frame(
  age = runif(n, 20, 70), dose = rexp(n) + 0.1, smoker = rbinom(n, 1, 0.4),
  site = sample(c("east", "north", "south"), n, TRUE), arm = sample(c("a", "b"), n, TRUE),
  layer = sample(5, n, TRUE), unit = sample(4, n, TRUE), v = exp(rnorm(n)),
  m = sample(6, n, TRUE), w = sample(3, n, TRUE), o = rnorm(n, sd = 0.3)
)
z <- with(data, (age - 45) / 25 + log(dose) / 2 + smoker * (site == "east") - (arm == "b") / 2)
data$y <- rbinom(n, 1, plogis(z))
data$k <- rbinom(n, data$m, plogis(z))
data$labels <- max.col(cbind(0, z, data$smoker - 0.5) - log(matrix(rexp(3 * n), n)))
data$gappy <- ifelse(runif(n) < 0.15 | (data$layer == 1 & data$unit == 1), NA, data$age)
write.csv(format(data, digits = 3, trim = TRUE), "terms.csv", row.names = FALSE, quote = FALSE)
data <- read.csv("terms.csv", stringsAsFactors = TRUE)

by_term <- function(table, column) as.list(setNames(table[[column]], rownames(table)))
errors <- function(covariance) sort(unname(sqrt(diag(covariance))))

glm_case <- function(fit) {
  hc3 <- vcovHC(fit, "HC3")
  rows <- 1:8
  list(
    df = by_term(Anova(fit, test = "Wald"), "Df"),
    wald = by_term(Anova(fit, test = "Wald"), "Chisq"),
    likelihood_ratio = by_term(Anova(fit), "LR Chisq"),
    hc3_wald = by_term(Anova(fit, test = "Wald", vcov. = hc3), "Chisq"),
    hc3 = errors(hc3),
    diagnostics = list(
      deviance_residual = residuals(fit)[rows], pearson_residual = residuals(fit, "pearson")[rows],
      leverage = hatvalues(fit)[rows], cooks_distance = cooks.distance(fit)[rows]
    )
  )
}

# The second fit starts from the first, so that its IRLS weights are those at the estimate.
fitted <- function(formula) {
  environment(formula) <- environment()
  first <- glm(formula, binomial, data, epsilon = 1e-13)
  glm(formula, binomial, data, start = coef(first), epsilon = 1e-13)
}
glm_cases <- list(
  three_way = glm_case(fitted(y ~ site * arm * age + log(dose))),
  nested = glm_case(fitted(y ~ poly(age, 2) + site + site:dose)),
  no_intercept = glm_case(fitted(y ~ 0 + site + smoker * age)),
  counts = glm_case(fitted(cbind(k, m - k) ~ site * smoker + age + offset(o)))
)

several <- multinom(
  labels ~ site * smoker + dose, data, reltol = 1e-16, maxit = 1000, trace = FALSE
)

survey_case <- function(design, formula = y ~ site + smoker + age) {
  fit <- svyglm(formula, design, family = quasibinomial, epsilon = 1e-13)
  test <- regTermTest(fit, ~site)
  list(
    std_error = sqrt(diag(vcov(fit))), p_value = coef(summary(fit))[, 4],
    df_residual = fit$df.residual, site = c(test$Ftest, test$p)
  )
}
design <- function(ids, strata = NULL) {
  svydesign(ids, strata = strata, weights = ~v, data = data, nest = TRUE)
}
gappy <- y ~ site + smoker + gappy
survey_cases <- list(
  clusters = survey_case(design(~unit, ~layer)),
  rows = survey_case(design(~1, ~layer)),
  domain = survey_case(subset(design(~unit, ~layer), layer > 1 & (layer < 5 | unit > 1))),
  missing_clusters = survey_case(design(~unit, ~layer), gappy),
  missing_rows = survey_case(design(~1, ~layer), gappy),
  missing_no_strata = survey_case(design(~1), gappy)
)

packages <- c("base", "car", "nnet", "sandwich", "survey")
results <- list(
  versions = sapply(packages, function(name) format(packageVersion(name)), simplify = FALSE),
  glm = glm_cases, multinomial = by_term(Anova(several), "LR Chisq"), survey = survey_cases
)
jsonlite::write_json(results, "terms.json", auto_unbox = TRUE, digits = I(10), pretty = TRUE)
