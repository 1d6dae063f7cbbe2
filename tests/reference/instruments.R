# Writes instruments.json: two-stage least squares and event studies, as AER and fixest give them.
# Run it in this folder, with the folder of the studies' data as its argument.
# It needs jsonlite, sandwich, lmtest, AER and fixest (0.13 or later).
suppressMessages({ library(sandwich); library(lmtest); library(AER); library(fixest) })
setFixest_notes(FALSE)
study <- function(name) read.csv(file.path(commandArgs(TRUE)[1], paste0(name, ".csv")))
tables <- list(table = read.csv("table.csv"), card = study("card"), castle = study("castle"),
               organ_donations = study("organ_donations"))
tables$card$region <- max.col(tables$card[paste0("reg66", 1:9)])
tables$organ_donations$ca <- as.numeric(tables$organ_donations$State == "California")
tables$castle <- within(tables$castle, {
  cohort <- ave(ifelse(lag0 == 1, year, 0), sid, FUN = max)
  since <- ifelse(cohort > 0, year - cohort, -1000)
  cohort[cohort == 0] <- 10000
  treated <- as.numeric(since > -1000)
})

rows_of <- function(case, formula) {
  rows <- tables[[case$data]]
  used <- c(all.vars(formula), case$weights, case$cluster, case$time)
  rows <- rows[complete.cases(rows[used]), ]
  rows$.w <- if (is.null(case$weights)) 1 else rows[[case$weights]]
  rows <- rows[rows$.w > 0, ]
  if (!is.null(case$time)) rows <- rows[order(rows[[case$time]]), ]
  if (is.null(case$frequency)) rows else rows[rep(seq_len(nrow(rows)), rows[[case$frequency]]), ]
}
in_r <- function(...) as.formula(gsub("C\\(", "factor(", paste(...)))

# AER's fit, in which absorbed factors are dummies, with sandwich's errors.
by_aer <- function(case) {
  dummies <- paste(sprintf("+ factor(%s)", case$absorbed), collapse = " ")
  sides <- c(paste(case$x, dummies, "+", case$d), paste(case$x, dummies, "+", case$z))
  formula <- in_r(case$y, "~", sides[1], "|", sides[2])
  rows <- rows_of(case, formula)
  fit <- do.call(ivreg, list(formula, data = rows, weights = rows$.w))
  errors <- function(model) {
    if (!is.null(case$cluster)) return(vcovCL(model, rows[[case$cluster]], type = "HC1"))
    if (!is.null(case$lags)) return(NeweyWest(model, case$lags, prewhite = FALSE, adjust = FALSE))
    if (is.null(case$cov)) vcov(model) else vcovHC(model, type = case$cov)
  }
  X <- model.matrix(fit, "regressors"); Z <- model.matrix(fit, "instruments")
  projected <- model.matrix(fit, "projected")
  V <- if (isTRUE(case$cov %in% c("HC2", "HC3"))) { # with the leverage of the second stage
    h <- hat(projected * sqrt(rows$.w), intercept = FALSE)
    power <- if (case$cov == "HC2") 1 else 2
    vcovHC(fit, omega = (residuals(fit) * rows$.w)^2 / (1 - h)^power)
  } else errors(fit)

  # Each test is Wald's, in an ordinary regression with the same kind of errors.
  wald <- function(y, kept, tested) {
    model <- lm(y ~ 0 + cbind(kept, tested), weights = rows$.w)
    last <- ncol(kept) + seq_len(ncol(tested))
    drop(coef(model)[last] %*% solve(errors(model)[last, last], coef(model)[last])) / length(last)
  }
  endogenous <- setdiff(colnames(X), colnames(Z)); excluded <- setdiff(colnames(Z), colnames(X))
  first <- function(y) wald(y, Z[, setdiff(colnames(Z), excluded), drop = FALSE], Z[, excluded, drop = FALSE])
  conditional <- function(name) {
    others <- X[, colnames(X) != name, drop = FALSE]
    left <- ivreg.fit(others, X[, name], Z, weights = rows$.w)$residuals
    first(left) * length(excluded) / (length(excluded) - length(endogenous) + 1)
  }
  tests <- c(
    sapply(endogenous, function(name) first(X[, name])),
    if (length(endogenous) > 1) sapply(endogenous, conditional),
    wald(fit$y, X, (X - projected)[, endogenous, drop = FALSE]),
    summary(fit, diagnostics = TRUE)$diagnostics["Sargan", "statistic"]
  )
  shown <- if (is.null(case$absorbed)) colnames(X) else
    grep(paste0("Intercept|factor\\((", paste(case$absorbed, collapse = "|"), ")"), colnames(X), invert = TRUE, value = TRUE)
  shown <- c(setdiff(shown, endogenous), endogenous)
  slopes <- setdiff(shown, "(Intercept)")
  c(case, list(
    coef = I(unname(coef(fit)[shown])), stderr = I(unname(sqrt(diag(V))[shown])), nobs = nrow(rows),
    sigma = summary(fit)$sigma, r2 = summary(fit)$r.squared, tests = unname(tests),
    f = drop(coef(fit)[slopes] %*% solve(V[slopes, slopes], coef(fit)[slopes])) / length(slopes)
  ))
}

by_fixest <- function(case) {
  formula <- in_r(case$formula)
  rows <- rows_of(case, formula)
  feols(formula, rows, weights = ~.w, fixef.tol = 1e-11, fixef.iter = 1e5, warn = FALSE,
        vcov = if (is.null(case$cluster)) "iid" else reformulate(case$cluster))
}
clustered <- function(case) {
  fit <- by_fixest(case)
  c(case, list(
    term = I(sub("^fit_", "", names(coef(fit)))), coef = I(unname(coef(fit))),
    stderr = I(unname(se(fit))), p = I(unname(pvalue(fit))), nobs = nobs(fit),
    first_stage_f = fitstat(fit, "ivwald1")[[1]]$stat
  ))
}
event_study <- function(case) {
  fit <- by_fixest(case)
  table <- coeftable(fit)
  table <- table[grep("::", rownames(table)), ]
  period <- as.numeric(sub("^[^:]*::(-?[0-9]+).*", "\\1", rownames(table)))
  found <- list(period = period, estimate = unname(table[, 1]), stderr = unname(table[, 2]),
                p = unname(table[, 4]))
  if (grepl("sunab", case$formula)) {
    found$average <- unname(coeftable(summary(fit, agg = "att"))["ATT", c(1, 2, 4)])
  } else {
    before <- rownames(table)[period < case$reference]
    found$pretrend <- drop(coef(fit)[before] %*% solve(vcov(fit)[before, before], coef(fit)[before])) / length(before)
  }
  c(case, found)
}

across <- function(models, options) {
  unlist(lapply(models, function(model) lapply(options, function(more) c(model, more))), FALSE)
}
model <- function(data, y, x, d, z, ...) list(data = data, y = y, x = x, d = d, z = z, ...)
kinds <- list(list(), list(cov = "HC0"), list(cov = "HC1"), list(cov = "HC2"), list(cov = "HC3"))
on_card <- across(
  list(model("card", "lwage", "exper + expersq + black + smsa", "educ", "nearc4 + nearc2"),
       model("card", "lwage", "black + south", "educ + KWW", "nearc4 + fatheduc + IQ"),
       model("card", "lwage", "exper + black", "educ + educ:black", "nearc4 + nearc4:black"),
       model("card", "lwage", "smsa", "educ", "nearc4 + motheduc", absorbed = I(c("region", "age")))),
  c(kinds, list(list(weights = "weight"), list(weights = "weight", cov = "HC1"),
                list(weights = "weight", cov = "HC3"), list(cluster = "exper"),
                list(cluster = "exper", weights = "weight")))
)
on_table <- across(
  list(model("table", "y", "z + g", "x", "u + C(k)"), model("table", "y", "1", "x", "u"),
       model("table", "y", "gappy", "g", "m + u + h"),
       model("table", "log(y)", "h", "poly(x, 2, raw=TRUE)", "u + z + m")),
  list(list(), list(weights = "w0"), list(frequency = "f"), list(frequency = "f", weights = "w", cov = "HC1"),
       list(frequency = "f", cluster = "firm"), list(lags = 3, time = "time"))
)
formulas <- function(data, ...) lapply(c(...), function(formula) list(data = data, formula = formula))
results <- list(
  aer = lapply(c(on_card, on_table), by_aer),
  fixest = lapply(across(
    formulas("castle", "l_homicide ~ poverty | sid + year | unemployrt ~ blackm_15_24 + post",
             "l_homicide ~ 1 | sid[year] + year | unemployrt ~ poverty"),
    list(list(cluster = "sid"), list(cluster = "sid", weights = "popwt"), list(cluster = c("sid", "year")))
  ), clustered),
  event_studies = lapply(c(
    across(formulas("castle", "l_homicide ~ sunab(cohort, year) | sid + year",
                    "log(robbery) ~ poverty + sunab(cohort, year, ref.p = c(-2, -1)) | sid + year",
                    "l_homicide ~ sunab(cohort, year, 2009) | sid + year"),
           list(list(), list(cluster = "sid"), list(cluster = "sid", weights = "popwt"))),
    across(formulas("castle", "l_homicide ~ i(since, ref = c(-1, -1000)) | sid + year"),
           list(list(cluster = "sid", weights = "popwt", reference = -1))),
    across(formulas("castle", "l_homicide ~ poverty + i(year, treated, 2005) | sid + year"),
           list(list(cluster = "sid", reference = 2005))),
    across(formulas("organ_donations", "Rate ~ i(Quarter_Num, ca, ref = 3) | State + Quarter_Num"),
           list(list(reference = 3), list(cluster = "State", reference = 3)))
  ), event_study)
)

as_lines <- function(name) {
  cases <- sapply(results[[name]], jsonlite::toJSON, auto_unbox = TRUE, digits = NA, na = "null")
  paste0('"', name, '": [\n', paste(cases, collapse = ",\n"), "\n]")
}
writeLines(c("{", paste(sapply(names(results), as_lines), collapse = ",\n"), "}"), "instruments.json")
