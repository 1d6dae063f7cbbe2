"""`legendre predict`."""

import click

predict = click.Command("predict")
