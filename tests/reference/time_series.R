# Writes time_series.csv, a panel with gaps in shuffled rows, and time_series.json: Newey–West errors
# within its units, automatic lags, and tests of serial correlation, as R gives them.
# Run it in this folder. It needs jsonlite, sandwich, lmtest and fixest (0.13 or later).
suppressMessages({ library(sandwich); library(lmtest); library(fixest) })
setFixest_notes(FALSE)
set.seed(14)
table <- expand.grid(year = 1981:2020, firm = sprintf("f%d", 1:8))
n <- nrow(table)
persistent <- function(rho) as.vector(filter(rnorm(n), rho, "recursive"))
table <- within(table, {
  t <- seq_len(n)
  z <- round(persistent(0.3) * 5 + 20, 3)
  x <- round(persistent(0.8), 3)
  d <- round(z / 5 + persistent(0.5), 3)
  g <- sample(c("a", "b", "c"), n, TRUE)
  w <- round(runif(n, 0.5, 3), 2)
  y <- round(x + z / 4 + (g == "b") + persistent(0.6), 3)
  twice <- 2 * x
  gappy <- ifelse(runif(n) < 0.08, NA, z)
})
write.csv(table[sample(n, 260), ], "time_series.csv", row.names = FALSE, quote = FALSE, na = "")
table <- read.csv("time_series.csv")

case <- function(formula, ...) list(formula = formula, ...)
rows_of <- function(case) {
  rows <- table[complete.cases(table[all.vars(as.formula(case$formula))]), ]
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  rows
}
in_order <- function(case, rows = rows_of(case)) {
  if (is.null(case$time)) rows else rows[order(rows[[case$time]]), ]
}
steps <- function(case, rows) {
  if (is.null(case$time)) ave(rows$t, rows$firm, FUN = seq_along) else rows[[case$time]]
}

in_panel <- function(case) {
  rows <- rows_of(case)
  rows$step <- steps(case, rows)
  fit <- feols(as.formula(case$formula), rows, weights = ~.w, fixef.tol = 1e-11, fixef.iter = 1e5)
  kind <- if (identical(case$lags, "auto")) NW ~ firm + step else eval(bquote(NW(.(case$lags)) ~ firm + step))
  errors <- se(fit, vcov = kind, ssc = ssc(K.adj = FALSE, G.adj = FALSE))
  names(errors) <- sub("^fit_", "", sub("^g(.)$", "g[\\1]", gsub("[()]", "", names(errors))))
  c(case, list(stderr = as.list(errors)))
}

automatic <- function(case) {
  rows <- in_order(case)
  fit <- if (grepl("|", case$formula, fixed = TRUE)) {
    feols(as.formula(case$formula), rows, weights = ~.w)
  } else {
    do.call(lm, list(as.formula(case$formula), rows, weights = rows$.w))
  }
  lags <- floor(bwNeweyWest(fit, prewhite = FALSE))
  errors <- sqrt(diag(NeweyWest(fit, lags, prewhite = FALSE, adjust = FALSE)))
  c(case, list(chosen = lags, stderr = I(unname(errors))))
}

# The effects are dummies here, and the rows are times the roots of their weights.
weighted <- function(case, rows) {
  with_dummies <- sub("g\\[x\\]", "g + g:x", sub("year", "factor(year)", sub("\\|", "+", case$formula)))
  X <- model.matrix(as.formula(with_dummies), rows) * sqrt(rows$.w)
  list(X = X[, !is.na(lm.fit(X, rows$y)$coefficients), drop = FALSE], y = rows$y * sqrt(rows$.w))
}

in_series <- function(case) {
  model <- weighted(case, in_order(case))
  test <- bgtest(y ~ 0 + X, order = if (is.null(case$lags)) 1 else case$lags, data = model)
  watson <- dwtest(y ~ 0 + X, data = model, exact = FALSE)
  c(case, list(breusch_godfrey = unname(test$statistic), breusch_godfrey_p = unname(test$p.value),
               durbin_watson = unname(watson$statistic)))
}

# lmtest knows no panels, so this is its regression with the lags looked up by firm and year.
within_units <- function(case) {
  rows <- rows_of(case)
  rows$step <- steps(case, rows)
  model <- weighted(case, rows)
  u <- lm.fit(model$X, model$y)$residuals
  lags <- sapply(seq_len(case$lags), function(j) {
    u[match(paste(rows$firm, rows$step - j), paste(rows$firm, rows$step))]
  })
  explained <- lm.fit(cbind(model$X, replace(lags, is.na(lags), 0)), u)$fitted.values
  statistic <- length(u) * sum(explained^2) / sum(u^2)
  c(case, list(breusch_godfrey = statistic,
               breusch_godfrey_p = pchisq(statistic, case$lags, lower.tail = FALSE),
               durbin_watson = mean((u - lags[, 1])^2, na.rm = TRUE) / (sum(u^2) / (length(u) - 1))))
}

across <- function(models, options) {
  unlist(lapply(models, function(model) lapply(options, function(o) c(model, o))), recursive = FALSE)
}
plain <- list(case("y ~ x + z + g"), case("y ~ x + twice + gappy", weights = "w"), case("y ~ 1"),
              case("y ~ 0 + x + z"), case("y ~ x + z | g", weights = "w"))
crossed <- list(case("y ~ x | g + year", weights = "w"), case("y ~ z | g[x]", weights = "w"))
by_year <- function(lags) list(panel = "firm", time = "year", lags = lags)
results <- list(
  panel = lapply(across(
    c(plain, list(case("y ~ x + z | firm + year"), case("y ~ x | firm[year]", weights = "w"),
                  case("y ~ x | d ~ z"), case("y ~ x | firm | d ~ z", weights = "w"))),
    list(by_year(1), by_year(4), by_year("auto"), list(panel = "firm", lags = 3))
  ), in_panel),
  automatic = lapply(across(plain, list(list(time = "t"), list())), automatic),
  serial = c(
    lapply(across(c(plain, crossed), list(list(), list(time = "t", lags = 1), list(time = "t", lags = 5))), in_series),
    lapply(across(c(plain, crossed), list(by_year(1), by_year(3), list(panel = "firm", lags = 2))), within_units)
  )
)

as_lines <- function(name) {
  cases <- sapply(results[[name]], jsonlite::toJSON, auto_unbox = TRUE, digits = NA)
  paste0('"', name, '": [\n', paste(cases, collapse = ",\n"), "\n]")
}
writeLines(c("{", paste(sapply(names(results), as_lines), collapse = ",\n"), "}"), "time_series.json")
