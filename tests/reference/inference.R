# Writes inference.json: robust errors, absorbed effects, tests and diagnostics, as R gives them.
# Run it in this folder. It needs jsonlite, sandwich, lmtest, car and fixest (0.13 or later).
suppressMessages({ library(sandwich); library(lmtest); library(car); library(fixest) })
setFixest_notes(FALSE)
table <- read.csv("table.csv", stringsAsFactors = TRUE)

case <- function(formula, ...) list(formula = formula, ...)
in_r <- function(case) as.formula(gsub("C\\(", "factor(", case$formula))

# The rows that a fit uses. sandwich would count those of zero weight, and knows no frequencies.
rows_of <- function(case) {
  used <- c(all.vars(in_r(case)), case$weights, case$cluster, case$time)
  rows <- table[complete.cases(table[used]), ]
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  rows <- droplevels(rows[rows$.w > 0, ])
  if (is.null(case$frequency)) rows else rows[rep(seq_len(nrow(rows)), rows[[case$frequency]]), ]
}
fitted_by_lm <- function(case, rows = rows_of(case), ...) {
  do.call(lm, list(in_r(case), rows, weights = rows$.w, ...))
}
fitted_by_fixest <- function(case, rows = rows_of(case)) {
  formula <- as.formula(gsub("(\\|.*):", "\\1^", gsub("C\\(", "factor(", case$formula)))
  feols(formula, rows, weights = ~.w, fixef.tol = 1e-11, fixef.iter = 1e5, warn = FALSE)
}

jackknife <- function(case, rows, fitter) {
  whole <- na.omit(coef(fitter(case, rows)))
  groups <- unique(rows[[case$cluster]])
  without <- function(group) coef(fitter(case, rows[rows[[case$cluster]] != group, ]))[names(whole)]
  moves <- sapply(groups, without) - whole
  tcrossprod(moves) * (length(groups) - 1) / length(groups)
}

covariance <- function(case, fit, rows = rows_of(case)) {
  if (identical(case$cov, "CR3") && length(case$cluster) > 1) {
    return(vcovJK(fit, rows[case$cluster], center = "estimate"))
  }
  if (identical(case$cov, "CR3")) return(jackknife(case, rows, fitted_by_lm))
  if (length(case$cluster) == 1) return(vcovCL(fit, rows[[case$cluster]], type = "HC1"))
  if (length(case$cluster) > 1) {
    return(vcov(fitted_by_fixest(case, rows), cluster = case$cluster, vcov_fix = FALSE)[, ])
  }
  if (!is.null(case$lags)) {
    order <- if (is.null(case$time)) NULL else rows[[case$time]]
    if (anyDuplicated(order)) return(vcovPL(fit, order.by = order, lag = case$lags, adjust = FALSE))
    return(NeweyWest(fit, case$lags, order.by = order, prewhite = FALSE, adjust = FALSE))
  }
  if (is.null(case$cov)) vcov(fit, complete = FALSE) else vcovHC(fit, type = case$cov)
}

robust <- function(case) {
  fit <- fitted_by_lm(case)
  V <- covariance(case, fit)
  rows <- rows_of(case)
  df <- if (is.null(case$cluster)) fit$df.residual else
    min(sapply(case$cluster, function(name) length(unique(rows[[name]])))) - 1
  if (!is.null(case$time) && anyDuplicated(rows[[case$time]])) { # as fixest counts them
    df <- length(unique(rows[[case$time]])) - 1
  }
  coef <- na.omit(coef(fit))
  slopes <- names(coef) != "(Intercept)"
  f <- drop(coef[slopes] %*% solve(V[slopes, slopes], coef[slopes])) / sum(slopes)
  tests <- coeftest(fit, V, df = df)
  c(case, list(cov_matrix = unname(V), p = unname(tests[, 4]), f = f,
               f_p = pf(f, sum(slopes), df, lower.tail = FALSE)))
}

absorbed <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_by_fixest(case)
  used <- rows[obs(fit), ]
  kind <- if (!is.null(case$cluster)) reformulate(case$cluster) else
    if (is.null(case$cov)) "iid" else "hetero"
  tests <- coeftable(fit, vcov = kind, vcov_fix = FALSE)
  if (identical(case$cov, "CR3")) {
    tests[, 2] <- sqrt(diag(jackknife(case, used, fitted_by_fixest)))
    tests[, 4] <- 2 * pt(-abs(tests[, 1] / tests[, 2]), length(unique(used[[case$cluster]])) - 1)
  }
  c(case, list(
    coef = I(unname(tests[, 1])), stderr = I(unname(tests[, 2])), p = I(unname(tests[, 4])),
    nobs = nobs(fit), df_resid = df.residual(fit), r2 = r2(fit, "r2")[[1]],
    adj_r2 = r2(fit, "ar2")[[1]], within_r2 = r2(fit, "wr2")[[1]], fitted = head(fitted(fit), 5),
    first_rows = as.integer(floor(as.numeric(head(rownames(used), 5)))),
    levels = I(unname(fit$fixef_sizes))
  ))
}

analysis <- function(case) {
  rows <- rows_of(case)
  categories <- Filter(function(name) is.factor(rows[[name]]), all.vars(in_r(case)))
  coding <- if (case$type == 3) sapply(categories, function(.) "contr.sum", simplify = FALSE)
  fit <- fitted_by_lm(case, contrasts = coding)
  found <- if (case$type == 1) anova(fit) else if (is.null(case$cov)) Anova(fit, type = case$type) else
    suppressMessages(Anova(fit, type = case$type, vcov. = covariance(case, fit)))
  found <- found[rownames(found) != "(Intercept)", ]
  c(case, list(term = rownames(found), df = found$Df, sum_sq = found$`Sum Sq`,
               f = found[[grep("^F", names(found))]], p = found$`Pr(>F)`))
}

hypothesis <- function(case) {
  fit <- fitted_by_lm(case)
  found <- linearHypothesis(fit, case$r, vcov. = covariance(case, fit), singular.ok = TRUE)
  c(case[names(case) != "r"], list(f = found$F[2], df = found$Df[2]))
}

nested <- function(case) {
  rows <- rows_of(case)
  larger <- fitted_by_lm(case, rows)
  found <- anova(fitted_by_lm(list(formula = case$smaller), rows), larger)
  c(case, list(f = found$F[2], p = found$`Pr(>F)`[2], df = c(found$Df[2], found$Res.Df[2])))
}

diagnostics <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_by_lm(case)
  u <- weighted.residuals(fit)
  X <- model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]
  centred <- u - mean(u)
  moment <- function(k) mean(centred^k) / mean(centred^2)^(k / 2)
  spread <- if (is.null(case$weights)) bptest(lm(rows$y ~ 0 + X))$statistic[[1]] else
    length(u) * summary(lm(u^2 ~ X))$r.squared
  shown <- 1:8
  interval <- function(kind) {
    predict(fit, rows[shown, ], interval = kind, level = 0.9, weights = rows$.w[shown])
  }
  c(case, list(
    rows = as.integer(floor(as.numeric(rownames(rows)[shown]))), fitted = fitted(fit)[shown],
    residual = residuals(fit)[shown], leverage = hatvalues(fit)[shown],
    studentized = rstudent(fit)[shown], cooks_d = cooks.distance(fit)[shown],
    dfbetas = unname(dfbetas(fit)[shown, ]), breusch_pagan = spread,
    durbin_watson = durbinWatsonTest(as.vector(u)),
    jarque_bera = length(u) * (moment(3)^2 / 6 + (moment(4) - 3)^2 / 24),
    leave_one_out = sqrt(mean(rstandard(fit, type = "predictive")^2)),
    prediction = unname(suppressWarnings(interval("prediction"))),
    confidence = unname(suppressWarnings(interval("confidence"))),
    vif = if (!anyNA(coef(fit))) I(unname(cbind(suppressMessages(vif(fit)))[, 1]))
  ))
}

across <- function(formulas, options) {
  unlist(lapply(formulas, function(f) lapply(options, function(o) c(f, o))), recursive = FALSE)
}
plain <- list(
  case("y ~ x + z + g"), case("y ~ x * h + gappy + twice", weights = "w0"),
  case("y ~ x + gaps", weights = "w", frequency = "f")
)
errors <- c(
  lapply(paste0("HC", 0:3), function(kind) list(cov = kind)),
  list(list(cluster = "firm"), list(cluster = "year"), list(cluster = "firm", cov = "CR3"))
)
results <- list(
  robust = lapply(c(
    across(plain, errors),
    across(plain[1:2], list(list(lags = 0), list(lags = 4), list(lags = 3, time = "time"))),
    list(case("y ~ x + z", cluster = c("firm", "year")),
         case("y ~ x + z", cluster = c("firm", "year"), cov = "CR3"),
         case("y ~ x + z", weights = "w", lags = 2, time = "year"),
         case("y ~ x + gappy", weights = "w0", cluster = c("firm", "year")))
  ), robust),
  absorbed = lapply(c(
    across(
      list(case("y ~ x + z + g | firm"), case("y ~ x + gappy + twice | firm", weights = "w0"),
           case("y ~ x + z | firm + year"), case("y ~ x + gappy + h | year + firm", weights = "w0"),
           case("y ~ x + z | firm + year + k", weights = "w"), case("y ~ x + z | k + g:year"),
           case("y ~ x + z | firm + year", frequency = "f"),
           case("y ~ x + z | firm[u]"), case("y ~ x + z | firm[u] + year", weights = "w")),
      list(list(), list(cov = "HC1"), list(cluster = "firm"), list(cluster = "year"))
    ),
    list(case("y ~ x + z | firm + year", cluster = c("firm", "year")),
         case("y ~ x + z | firm", weights = "w", cluster = "firm", cov = "CR3"))
  ), absorbed),
  anova = lapply(c(
    across(
      list(case("y ~ x + g + h"), case("y ~ g * h * x + z", weights = "w0"),
           case("y ~ g * gaps + poly(x, 2)"), case("y ~ g / h + x:g")),
      list(list(type = 1), list(type = 2), list(type = 3))
    ),
    across(list(case("y ~ g * empty + x")), list(list(type = 1), list(type = 2))),
    across(list(case("y ~ g * h + x * g", cov = "HC3")), list(list(type = 2), list(type = 3)))
  ), analysis),
  hypotheses = lapply(across(
    list(case("y ~ x + z + g + twice", text = "x = 1, g[b] = g[c]", r = c("x = 1", "gb = gc")),
         case("y ~ x * g + z", weights = "w", text = "2 * x + x:g[b] - z / 2 = 3",
              r = "2 * x + x:gb - 0.5 * z = 3"),
         case("y ~ x + g", text = "g", r = c("gb", "gc"))),
    list(list(), list(cov = "HC3"), list(cluster = "firm"))
  ), hypothesis),
  nested = lapply(list(
    case("y ~ x * g + z", smaller = "y ~ x"), case("y ~ x + twice + g", smaller = "y ~ 1"),
    case("y ~ x + z + h", weights = "w0", smaller = "y ~ z + x")
  ), nested),
  diagnostics = lapply(c(plain, list(case("y ~ poly(x, 3) + g * h"))), diagnostics)
)

as_lines <- function(name) {
  cases <- sapply(results[[name]], jsonlite::toJSON, auto_unbox = TRUE, digits = NA,
                  na = "null", null = "null")
  paste0('"', name, '": [\n', paste(cases, collapse = ",\n"), "\n]")
}
writeLines(c("{", paste(sapply(names(results), as_lines), collapse = ",\n"), "}"), "inference.json")
