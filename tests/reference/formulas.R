# Writes formulas.json: R's fits of formulas as people paste them, and of formulas with lags.
# Run it in this folder. It needs jsonlite and fixest.
suppressMessages(library(fixest))
setFixest_notes(FALSE)
table <- read.csv("table.csv", na.strings = c("", "NA"))
series <- read.csv("time_series.csv")
case <- function(formula, ...) list(formula = formula, ...)

# `spellings` are other packages' ways to write the same model.
pasted <- list(
  case("y ~ factor(k) * x", spellings = I(c("y ~ as.factor(k) * x", "y ~ C(k, Treatment) * x"))),
  case("y ~ relevel(factor(g), ref = 'b') + x", spellings = I(c(
    "y ~ C(g, Treatment('b')) + x", "y ~ C(g, Treatment(reference='b')) + Q('x')"))),
  case("log(y) ~ sqrt(u) + exp(z / 4) + abs(z)", spellings = I(c(
    "np.log(y) ~ np.sqrt(u) + np.exp(z / 4) + np.abs(z)", "ln(y) ~ sqrt(u) + exp(z/4) + abs(z)"))),
  case("y ~ log(x, 3) + log(u, base = 10)"),
  case("y ~ I(x^2) + I(u^3)", spellings = I("y ~ np.square(x) + np.power(u, 3)")),
  case("asinh(y) ~ tanh(z) + asinh(z)", spellings = I("np.arcsinh(y) ~ np.tanh(z) + np.arcsinh(z)")),
  case("y ~ floor(x) + ceiling(z) + round(u)", spellings = I("y ~ np.floor(x) + np.ceil(z) + np.round(u)")),
  case("y ~ round(x, 2) + round(u, 1) + round(10 * z, -1)"),
  case("y ~ I(time %% 7) + I(time %/% 7) + I(-z %% 2)"),
  case("y ~ pmin(x, 5) + pmax(z, 0)", spellings = I("y ~ np.minimum(x, 5) + np.maximum(z, 0)")),
  case("y ~ pmax(x, u, gappy)"),
  case("y ~ ifelse(z > 0, x, u)", spellings = I("y ~ np.where(z > 0, x, u)")),
  case("y ~ ifelse(z > 0, log(z), 0) + x"),
  case("y ~ ifelse(x > 5, 'high', ifelse(x > 2, 'middle', 'low')) * z"),
  case("y ~ ifelse(g == 'a', 1, 0) + ifelse(gappy > 0, x, 0)"),
  case("y ~ ifelse(z > -3, x, NA)"),
  case("y ~ is.na(gappy) + ifelse(is.na(gappy), 0, gappy)"),
  case("y ~ I(g %in% c('a', 'c')) + I(k %in% 2:4) + I(!(year %in% c(2001, 2003)))"),
  case("y ~ I(gaps %in% 'p')"),
  case("y ~ g + h %in% g"),
  case("y ~ cut(x, c(0, 3, 6, Inf))", labelled = TRUE),
  case("y ~ cut(x, c(2, 4, 8), right = F) + z", labelled = TRUE),
  case("y ~ cut(k, c(2, 4, 10), include.lowest = T)", labelled = TRUE),
  case("y ~ cut(z, 4)", labelled = TRUE),
  case("y ~ cut(x, seq(0, 10, by = 2.5), labels = c('d', 'c', 'b', 'a')) * z"),
  case("y ~ poly(x, 2, raw = T) + splines::ns(u, df = 3)"),
  case("y ~ splines::bs(x, knots = c(3, 7), Boundary.knots = c(0, 11))"),
  case("y ~ I(time %% 4 %in% c(0, 1)) + x", where = "time %/% 10 %in% 2:11"),
  case("y ~ x + g", where = "z > 0 & g != 'a'"),
  case("y ~ x * h", where = "gappy > -2 | k %in% c(2, 10)", weights = "w"),
  case("y ~ log(z) + scale(x) + poly(u, 2) + cut(x, 3)", where = "z > 0")
)
describe <- function(case, fit, names = FALSE) {
  c(case, list(coef = I(unname(coef(fit))), stderr = I(unname(sqrt(diag(vcov(fit))))), nobs = nobs(fit)),
    if (names) list(names = I(names(coef(fit)))))
}
chosen <- function(case, rows) {
  if (is.null(case$where)) rows else rows[which(eval(parse(text = case$where), rows)), ]
}
by_lm <- function(case) {
  rows <- chosen(case, table)
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  describe(case, suppressWarnings(lm(as.formula(case$formula), rows, weights = .w)), isTRUE(case$labelled))
}

lagged <- list(
  case("y ~ l(x, 1) + z", spellings = I(c("y ~ lag(x) + z", "y ~ lead(x, -1) + z", "y ~ dplyr::lag(x, n=1) + z"))),
  case("y ~ l(x, 0:3)", spellings = I(c("y ~ lag(x, 0:3)", "y ~ x + lag(x, [1, 2, 3])"))),
  case("y ~ l(x, -2:1)", spellings = I("y ~ lead(x, 2:1) + lag(x, 0:1)")),
  case("f(y, 2) ~ x + l(gappy, 1)", spellings = I("lead(y, 2) ~ x + lag(gappy)")),
  case("d(y) ~ d(x) + d(z, 3)", spellings = I("diff(y) ~ diff(x) + I(z - lag(z, 3))")),
  case("y ~ l(log(z), 1) + l(y, 1) | firm + year", spellings = I("y ~ log(lag(z)) + lag(y) | firm + year")),
  case("y ~ l(x, 1:2) | firm^g", weights = "w"),
  case("y ~ 1 | firm | d ~ l(z, 0:1)", spellings = I("y ~ 1 | firm | d ~ z + lag(z)")),
  case("y ~ l(x, 2) + z | firm", where = "year >= 1990 & g != 'a'")
)
by_fixest <- function(case) {
  used <- if (is.null(case$where)) TRUE else eval(parse(text = case$where), series)
  rows <- series
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  rows$y[!used] <- NA  # Those rows still lend their x to others.
  describe(case, feols(as.formula(case$formula), rows, weights = ~.w, vcov = "iid", fixef.tol = 1e-11,
                       panel.id = ~ firm + year, panel.time.step = "unitary"))
}

results <- list(pasted = lapply(pasted, by_lm), lagged = lapply(lagged, by_fixest))
as_lines <- function(name) {
  cases <- sapply(results[[name]], jsonlite::toJSON, auto_unbox = TRUE, digits = NA, na = "null")
  paste0('"', name, '": [\n', paste(cases, collapse = ",\n"), "\n]")
}
writeLines(c("{", paste(sapply(names(results), as_lines), collapse = ",\n"), "}"), "formulas.json")
