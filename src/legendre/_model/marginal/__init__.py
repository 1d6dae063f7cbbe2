"""What a model implies: marginal effects and marginal means."""
