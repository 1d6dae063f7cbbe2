"""`legendre show`."""

import click

show = click.Command("show")
