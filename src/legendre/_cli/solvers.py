"""`legendre solvers`."""

import click

solvers = click.Command("solvers")
