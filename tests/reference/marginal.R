# Writes marginal.json: the delta method, marginal effects and marginal means, as R gives them.
# Run it in this folder. It needs jsonlite, sandwich, car, emmeans and marginaleffects.
suppressMessages({
  library(splines); library(sandwich); library(car); library(emmeans); library(marginaleffects)
})
table <- read.csv("table.csv", stringsAsFactors = TRUE)
table$d <- as.numeric(table$z > 0.5)
table$flag <- table$u > 5

case <- function(formula, ...) list(formula = formula, ...)
in_r <- function(case) as.formula(gsub("C\\(", "factor(", case$formula))

rows_of <- function(case) {
  rows <- table[complete.cases(table[c(all.vars(in_r(case)), case$weights, case$cluster)]), ]
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  rows <- droplevels(rows[rows$.w > 0, ])
  if (is.null(case$frequency)) rows else rows[rep(seq_len(nrow(rows)), rows[[case$frequency]]), ]
}
fitted_by_lm <- function(case, rows) do.call(lm, list(in_r(case), rows, weights = rows$.w))
covariance <- function(case, fit, rows) {
  if (!is.null(case$cluster)) return(vcovCL(fit, rows[[case$cluster]], type = "HC1"))
  if (is.null(case$cov)) vcov(fit, complete = FALSE) else vcovHC(fit, type = case$cov)
}
freedom <- function(case, fit, rows) {
  if (is.null(case$cluster)) df.residual(fit) else length(unique(rows[[case$cluster]])) - 1
}

delta <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_by_lm(case, rows)
  b <- setNames(coef(fit), paste0("b", seq_along(coef(fit)) - 1))
  found <- deltaMethod(b, case$r, vcov. = unname(covariance(case, fit, rows)))
  c(case, list(estimate = found$Estimate, stderr = found$SE))
}

# marginaleffects takes finite differences twice, which leaves about 6 digits. For more, the rows of
# R's own model matrix are differenced to the fourth order, and averaged.
columns_at <- function(fit, rows, name, values) {
  rows[[name]] <- values
  terms <- delete.response(terms(fit))
  frame <- suppressWarnings(model.frame(terms, rows, xlev = fit$xlevels))
  offset <- model.offset(frame)
  cbind(model.matrix(terms, frame), if (is.null(offset)) 0 else offset)
}
changes <- function(case, fit, rows) {
  x <- rows[[case$variable]]
  at <- function(values) columns_at(fit, rows, case$variable, values)
  if (is.null(case$discrete)) {
    h <- 2^-13
    return(list((8 * (at(x + h) - at(x - h)) - (at(x + 2 * h) - at(x - 2 * h))) / (12 * h)))
  }
  levels <- sort(unique(x))
  lapply(seq_along(levels)[-1], function(k) at(levels[k]) - at(levels[1]))
}
average_effects <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_by_lm(case, rows)
  v <- covariance(case, fit, rows)
  groups <- if (is.null(case$by)) rep(1, nrow(rows)) else interaction(rows[case$by], lex.order = TRUE)
  averaged <- function(change) rowsum(change * rows$.w, groups) / c(rowsum(rows$.w, groups))
  l <- unname(do.call(rbind, lapply(changes(case, fit, rows), averaged)))
  x <- l[, -ncol(l), drop = FALSE]
  theirs <- suppressWarnings(avg_slopes(
    fit, newdata = rows, variables = case$variable, wts = ".w", vcov = v, numderiv = "richardson",
    by = if (is.null(case$by)) TRUE else case$by
  ))
  first <- type.convert(sub(" - .*", "", theirs$contrast), as.is = TRUE)
  theirs <- theirs[do.call(order, c(list(first), as.data.frame(theirs)[case$by])), ]
  c(case, list(estimate = I(c(l %*% c(coef(fit), 1))), stderr = I(sqrt(rowSums(x %*% v * x))),
               marginaleffects = list(estimate = I(theirs$estimate), stderr = I(theirs$std.error))))
}

marginal_means <- function(case) {
  rows <- rows_of(case)
  fit <- fitted_by_lm(case, rows)
  grid <- suppressMessages(emmeans(
    fit, case$factors, by = case$by, data = rows, nesting = NULL,
    vcov. = covariance(case, fit, rows), df = freedom(case, fit, rows)
  ))
  shown <- function(found, labels, ...) {
    s <- summary(found, infer = TRUE, level = 0.9, ...)
    c(lapply(s[labels], function(column) I(as.character(column))),
      lapply(list(estimate = s[[attr(s, "estName")]], stderr = s$SE, t = s$t.ratio, p = s$p.value,
                  lower = s$lower.CL, upper = s$upper.CL), I))
  }
  adjustments <- c("tukey", "bonferroni", "holm", "none")
  differences <- function(adjust) shown(pairs(grid), case$by, adjust = adjust)
  c(case, list(means = shown(grid, c(case$factors, case$by)),
               pairs = sapply(adjustments, differences, simplify = FALSE)))
}

results <- list(
  delta = lapply(list(
    case("y ~ x + I(x^2)", text = "-x / (2 * I(x^2))", r = "-b1 / (2 * b2)"),
    case("y ~ x + I(x^2)", text = "Intercept - x^2 / (4 * I(x^2))", r = "b0 - b1^2 / (4 * b2)"),
    case("log(y) ~ x + g", cov = "HC3", text = "100 * (exp(g[b]) - 1)", r = "100 * (exp(b2) - 1)"),
    case("y ~ x + z", cluster = "firm", text = "x * z / (1 - z)", r = "b1 * b2 / (1 - b2)"),
    case("y ~ x + log(x)", weights = "w", text = "log(x) * log(Intercept)", r = "b2 * log(b0)"),
    case("y ~ x + z", text = "sqrt(x**2 + z**2) + atan(z / x)", r = "sqrt(b1^2 + b2^2) + atan(b2 / b1)"),
    case("y ~ x + z", text = "x^z + 2^-x - z^3 + x^0.3", r = "b1^b2 + 2^-b1 - b2^3 + b1^0.3"),
    case("y ~ x + z", text = "sin(x) * cos(z) + tan(x) / pi", r = "sin(b1) * cos(b2) + tan(b1) / pi"),
    case("y ~ x + z", text = "sinh(x) - cosh(z) * tanh(x)", r = "sinh(b1) - cosh(b2) * tanh(b1)"),
    case("y ~ x + z", text = "log2(x) + log10(-z) * log1p(x) + np.expm1(z) + ln(x)",
         r = "log2(b1) + log10(-b2) * log1p(b1) + expm1(b2) + log(b1)"),
    case("y ~ x + z", frequency = "f", text = "abs(z) * asinh(x)", r = "-b2 * log(b1 + sqrt(1 + b1^2))")
  ), delta),
  slopes = lapply(list(
    case("y ~ x * z + I(x^2)", variable = "x"),
    case("y ~ x * z + I(x^2)", variable = "z", by = "g", cov = "HC3"),
    case("log(y) ~ log(x) * g + sqrt(x):z", variable = "x", by = c("g", "h"), weights = "w"),
    case("y ~ poly(x, 3) * h + z", variable = "x", cluster = "firm"),
    case("y ~ poly(x, 3, raw = TRUE) + poly(z, 2):poly(x, 2)", variable = "x", by = "k"),
    case("y ~ bs(x, df = 6) + g", variable = "x", weights = "w0"),
    case("y ~ bs(log(x), knots = c(1, 2), degree = 4) * h", variable = "x", by = "h"),
    case("y ~ ns(x, df = 4) * z", variable = "x", frequency = "f", weights = "w"),
    case("y ~ scale(x) * gappy + gaps", variable = "x", by = "gaps"),
    case("y ~ I(z / x) + exp(-x / 3) + sin(x * z) + cos(x) + I(x^1.5) + I(2^x)", variable = "x"),
    case("y ~ log1p(x) + log2(x + u) + log10(x * u + 1) + I(u^(x / 9))", variable = "x"),
    case("y ~ x + z + offset(log(x))", variable = "x"),
    case("y ~ x + offset(x)", variable = "x"),
    case("y ~ x * g + g:h", variable = "g", discrete = TRUE, weights = "w"),
    case("y ~ x * g * h", variable = "g", discrete = TRUE, by = "h", cov = "HC1"),
    case("y ~ 0 + g + I((g == 'b') * x)", variable = "g", discrete = TRUE),
    case("y ~ C(k) * x + z:log(k)", variable = "k", discrete = TRUE),
    case("y ~ flag * poly(x, 2)", variable = "flag", discrete = TRUE, by = "m"),
    case("y ~ d * x + log(u + d)", variable = "d", discrete = TRUE, frequency = "f")
  ), average_effects),
  means = lapply(list(
    case("y ~ g", factors = "g"),
    case("y ~ g * h + x", factors = "g"),
    case("y ~ g * h + x", factors = "g", by = "h", cov = "HC3"),
    case("y ~ g * h + m", factors = c("g", "h"), weights = "w0"),
    case("y ~ g * h * m", factors = "m", by = c("h", "g")),
    case("y ~ C(k) * log(x) + poly(z, 2) + gaps", factors = "k", weights = "w"),
    case("y ~ g * ns(x, df = 3) + gappy", factors = "g", frequency = "f"),
    case("y ~ g * d + flag + x:z", factors = "g", cluster = "firm"),
    case("y ~ g * d + flag", factors = "d", by = "g"),
    case("y ~ 0 + g + x + twice + offset(log(u))", factors = "g"),
    case("y ~ g * empty + x", factors = "g"),
    case("y ~ g * empty + x", factors = "g", by = "empty"),
    case("y ~ g * empty + x", factors = c("g", "empty")),
    case("y ~ C(year) + x", factors = "year")
  ), marginal_means)
)

as_lines <- function(name) {
  cases <- sapply(results[[name]], jsonlite::toJSON, auto_unbox = TRUE, digits = NA, na = "null")
  paste0('"', name, '": [\n', paste(cases, collapse = ",\n"), "\n]")
}
writeLines(c("{", paste(sapply(names(results), as_lines), collapse = ",\n"), "}"), "marginal.json")
