"""From a solution to standard errors, tests and measures of fit."""
