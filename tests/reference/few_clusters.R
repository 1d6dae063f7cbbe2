# Writes few_clusters.json: CR2 errors and tests as clubSandwich gives them, and vcovCL's CR1 errors.
# Run it in this folder. It needs jsonlite, sandwich, AER and clubSandwich (0.5.8 or later).
suppressMessages({ library(sandwich); library(AER); library(clubSandwich) })
table <- read.csv("table.csv", stringsAsFactors = TRUE)

# Columns that the tests derive in the same way. Firms lie within regions.
firm <- as.integer(sub("f", "", table$firm))
table$region <- firm %% 7
table$by_firm <- 1 + firm %% 5
table$spread <- table$w^4
table$treated <- as.numeric(firm == 3 & table$year > 2004)
table$pair <- table$time %/% 2

case <- function(formula, cluster, ...) list(formula = formula, cluster = cluster, ...)

# The rows that a fit uses. R's packages know no frequencies.
rows_of <- function(case) {
  used <- c(all.vars(in_r(case)), case$weights)
  rows <- table[complete.cases(table[used]), ]
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  rows <- droplevels(rows[rows$.w > 0, ])
  if (is.null(case$frequency)) rows else rows[rep(seq_len(nrow(rows)), rows[[case$frequency]]), ]
}
# A case with absorbed effects or instruments gives R's own formula `in_r`, with dummies.
in_r <- function(case) {
  as.formula(gsub("C\\(", "factor(", if (is.null(case$in_r)) case$formula else case$in_r))
}
fitted_model <- function(case, rows) {
  fitter <- if (isTRUE(grepl("|", case$in_r, fixed = TRUE))) ivreg else lm
  do.call(fitter, list(in_r(case), data = rows, weights = rows$.w))
}
clusters_of <- function(name, rows) interaction(rows[strsplit(name, ":")[[1]]], drop = TRUE)
terms_of <- function(case, fit) if (is.null(case$terms)) names(na.omit(coef(fit))) else case$terms
htz <- function(fit, V, C) {
  test <- Wald_test(fit, C, V, test = "HTZ")
  list(f = test$Fstat, df = c(test$df_num, test$df_denom), p = test$p_val)
}
# linear_contrast fails with inverse_var = FALSE, so each row's own test gives its df.
intervals <- function(fit, V, C, level) {
  df <- apply(C, 1, function(row) htz(fit, V, rbind(row))$df[2])
  estimate <- drop(C %*% na.omit(coef(fit)))
  stderr <- sqrt(diag(C %*% as.matrix(V) %*% t(C)))
  margin <- qt((1 + level) / 2, df) * stderr
  list(stderr = stderr, lower = estimate - margin, upper = estimate + margin)
}

cr2 <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_model(case, rows)
  V <- vcovCR(fit, clusters_of(case$cluster, rows), type = "CR2", inverse_var = FALSE)
  places <- match(terms_of(case, fit), rownames(V))
  tests <- coef_test(fit, V)[places, ]
  limits <- conf_int(fit, V, level = 0.9)[places, ]
  pick <- function(name) as.numeric(rownames(V) == name)
  c(case, list(
    cov = as.matrix(V)[places, places], df = tests$df_Satt, p = tests$p_Satt,
    lower = limits$CI_L, upper = limits$CI_U,
    combined = intervals(fit, V, rbind(2 * pick("x") - pick("z")), 0.9),
    joint = htz(fit, V, rbind(pick("x") + pick("z"), pick("z")))
  ))
}

# Each weighting of a model.
weighted <- function(...) {
  roles <- list(list(), list(weights = "w"), list(frequency = "f"),
                list(weights = "w0", frequency = "f"), list(weights = "by_firm"))
  lapply(roles, function(role) c(case(...), role))
}
absorbed <- function(effects, dummies, cluster) {
  weighted(paste("y ~ x + z |", effects), cluster, in_r = paste("y ~ x + z +", dummies),
           terms = c("x", "z"))
}
cases <- c(
  weighted("y ~ x + z + g", "firm"),
  weighted("y ~ x + z + g", "region"),
  weighted("y ~ x + z", "pair"),
  list(
    case("y ~ x + z + g * h", "year"),
    case("y ~ 0 + x + z", "g:h"),
    case("y ~ x + twice + z + gaps", "firm", weights = "w"),
    case("y ~ x + z", "firm", weights = "spread"),
    case("y ~ x + z", "time", weights = "w"),
    case("y ~ x + z + C(region)", "region", biased = TRUE),
    case("y ~ x + z + C(region)", "region", weights = "w", biased = TRUE),
    case("y ~ x + z + treated", "firm", biased = TRUE),
    case("y ~ x + z + treated", "firm", weights = "w", biased = TRUE)
  ),
  absorbed("firm", "firm", "firm"),
  absorbed("firm", "firm", "region"),
  absorbed("firm", "firm", "year"),
  absorbed("firm + year", "firm + C(year)", "region"),
  absorbed("firm + year", "firm + C(year)", "year"),
  absorbed("firm + region:h", "firm + C(region):h", "region"),
  absorbed("year[u] + m", "C(year) * I(u - 6) + m", "year"),
  absorbed("year + g[u]", "C(year) + g * u", "g:h")
)

# Two-stage least squares, whose adjustment clubSandwich takes from the projected columns.
instrumented <- c(
  weighted("y ~ z | x ~ u + k", "firm", in_r = "y ~ z + x | z + u + k"),
  weighted("y ~ z | firm + h | x ~ u + k", "region", terms = c("z", "x"),
           in_r = "y ~ z + x + firm + h | z + u + k + firm + h")
)

# The test of the whole, a test for each term, and the mean at the first rows.
whole <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_model(case, rows)
  V <- vcovCR(fit, rows[[case$cluster]], type = "CR2", inverse_var = FALSE)
  X <- model.matrix(fit)
  term <- attr(X, "assign")
  zero <- function(columns) htz(fit, V, diag(ncol(X))[columns, , drop = FALSE])
  c(case, list(
    overall = zero(term > 0), terms = lapply(1:max(term), function(t) zero(term == t)),
    means = intervals(fit, V, unname(X[1:5, ]), 0.95)
  ))
}
wholes <- list(
  case("y ~ x + z + g + m", "firm"),
  case("y ~ x + z + g", "year", weights = "w"),
  case("y ~ x + g", "pair", weights = "w"),
  case("y ~ x + g", "pair")
)

cr1 <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_model(case, rows)
  V <- vcovCL(fit, as.data.frame(lapply(case$cluster, clusters_of, rows)), type = "HC1")
  c(case, list(cov = V[terms_of(case, fit), terms_of(case, fit)]))
}
factors <- c(
  weighted("y ~ x + z", c("firm", "year")),
  list(case("y ~ x + z", c("firm", "year", "g:m")), case("y ~ x + z + g", "firm")),
  absorbed("firm", "firm", "region"),
  list(case("y ~ x + z | g", c("pair", "firm"), in_r = "y ~ x + z + g", terms = c("x", "z")))
)

results <- list(
  cr2 = lapply(cases, cr2), instrumented = lapply(instrumented, cr2),
  whole = lapply(wholes, whole), sandwich = lapply(factors, cr1)
)
writeLines(jsonlite::toJSON(results, digits = I(15), auto_unbox = TRUE), "few_clusters.json")
