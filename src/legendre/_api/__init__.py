"""The public functions. They check their arguments and set the layers below to work."""
