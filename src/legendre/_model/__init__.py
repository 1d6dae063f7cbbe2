"""A fitted model: what it reports, and what it says about new rows."""
