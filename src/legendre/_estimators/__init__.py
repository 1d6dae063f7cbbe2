"""What is estimated, and the driver that takes a model frame to the state of each fit."""
