"""Ridge, the lasso and bounds at zero, solved from a Gram matrix."""
