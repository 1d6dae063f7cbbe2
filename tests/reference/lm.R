# Writes lm.json: what R's lm() makes of table.csv. Run `Rscript lm.R` in this folder.
# It needs Debian's r-base-core and r-cran-jsonlite.
library(splines)
table <- read.csv("table.csv", stringsAsFactors = TRUE)
new <- transform(head(table, 12), x = x * 1.2, z = z - 0.5)

# R's spelling of what legendre writes otherwise.
C <- function(x, base = NULL) if (is.null(base)) factor(x) else relevel(factor(x), base)
center <- function(x) x - mean(table$x)

formulas <- c(
  "y ~ x", "y ~ 1", "y ~ 0 + x", "y ~ x + z - 1", "y ~ x * z", "y ~ x:z", "y ~ x + I(x^2) + I(x^3)",
  "y ~ g", "y ~ 0 + g", "y ~ 0 + g + h", "y ~ 0 + x + g", "y ~ g * h", "y ~ g:h", "y ~ 0 + g:h",
  "y ~ g * x", "y ~ x:g", "y ~ g + x:g", "y ~ x + x:g", "y ~ 0 + x + x:g", "y ~ 0 + x:g + z:h",
  "y ~ g / x", "y ~ g / h", "y ~ (g + h) / x", "y ~ g / h / x", "y ~ h + g:h", "y ~ g * h * m",
  "y ~ g * h * x", "y ~ (x + z + g)^2", "y ~ (x + z + u + h)^3", "y ~ g * h - g",
  "y ~ z:x + x + g", "y ~ x:z + z:g", "y ~ g:h + h:m", "y ~ (x + g) * (z + h)",
  "y ~ (x + z):(g + h)", "y ~ -1 + g + x + 1", "y ~ x * z * u - x:z:u", "y ~ C(k)",
  "y ~ C(k) * x", "y ~ C(g, base = \"b\") * x", "log(y) ~ log(x) + sqrt(u)",
  "y ~ log1p(u) + log2(x) + log10(u) + exp(z / 4)", "y ~ abs(z) + sin(2 * pi * x / 7) + cos(x)",
  "I(y / x) ~ I(1 / x) + I(-z^2) + I(u^0.5) + I(2^-z)", "y ~ I(x > 5) + I(g == \"a\") + z",
  "y ~ I(x > 3 & z <= 0) + (u >= 4)", "y ~ center(x) * z", "y ~ scale(x) + scale(log(u))",
  "y ~ poly(x, 4)", "y ~ poly(x, 3, raw = TRUE)", "y ~ poly(x, 2) * g", "y ~ poly(x, 2):poly(z, 2)",
  "y ~ x + offset(2 * z)", "y ~ g + offset(x) + offset(log(u))", "y ~ x + twice + z",
  "y ~ g * empty", "y ~ gappy + gaps", "y ~ bs(x, df = 6)", "y ~ bs(x, knots = c(3, 7), degree = 2)",
  "y ~ 0 + bs(x, df = 5, intercept = TRUE)", "y ~ bs(x, degree = 1) + z", "y ~ ns(x, df = 4)",
  "y ~ ns(x, knots = c(4, 6)) * h", "y ~ 0 + ns(x, df = 3, intercept = TRUE)", "y ~ ns(x)"
)
cases <- c(
  lapply(formulas, function(f) list(formula = f)),
  list(
    list(formula = "y ~ x * g", weights = "w"), list(formula = "y ~ 0 + x + z", weights = "w"),
    list(formula = "y ~ gappy + h", weights = "w0"), list(formula = "y ~ x * g", frequency = "f"),
    list(formula = "y ~ poly(x, 2) + scale(z) + ns(u, df = 3)", frequency = "f"),
    list(formula = "y ~ x + h", weights = "w", frequency = "f")
  )
)

describe <- function(case) {
  data <- if (is.null(case$frequency)) table else table[rep(seq_len(nrow(table)), table$f), ]
  data$.weights <- if (is.null(case$weights)) 1 else data[[case$weights]]
  data <- data[data$.weights > 0, ]
  fit <- lm(as.formula(case$formula), data, weights = .weights)

  # legendre's R² and F concern the response less its offset, about the mean if a constant is spanned.
  X <- model.matrix(fit)
  frame <- model.frame(fit)
  target <- model.response(frame) - if (is.null(fit$offset)) 0 else fit$offset
  centred <- max(abs(qr.resid(qr(X), rep(1, nrow(X))))) < 1e-9
  whole <- if (fit$rank == 1 && centred) summary(fit) else
    summary(lm(if (centred) target ~ X else target ~ 0 + X, weights = weights(fit)))

  tests <- matrix(NA, ncol(X), 4)
  tests[!is.na(coef(fit)), ] <- coef(summary(fit))
  f <- whole$fstatistic
  c(case, list(
    names = I(colnames(X)), coef = I(tests[, 1]), stderr = I(tests[, 2]), t = I(tests[, 3]),
    p = I(tests[, 4]), conf_int = unname(confint(fit, level = 0.9)), cov = I(vcov(fit)[1, ]),
    nobs = nobs(fit), df_resid = fit$df.residual, rss = deviance(fit), sigma = sigma(fit),
    r2 = whole$r.squared, adj_r2 = whole$adj.r.squared, f = if (is.null(f)) NA else f[[1]],
    f_p = if (is.null(f)) NA else pf(f[[1]], f[[2]], f[[3]], lower.tail = FALSE),
    loglik = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit),
    quartiles = unname(quantile(summary(fit)$residuals)),
    predictions = unname(suppressWarnings(predict(fit, new)))
  ))
}
lines <- sapply(cases, function(case) {
  jsonlite::toJSON(describe(case), auto_unbox = TRUE, digits = NA, na = "null")
})
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "lm.json")
