"""Many small fits at once, by group or by rolling window, from mergeable QR factors."""
