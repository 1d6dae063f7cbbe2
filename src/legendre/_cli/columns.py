"""`legendre columns`."""

import click

columns = click.Command("columns")
