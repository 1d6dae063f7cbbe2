"""Tables whose cells are text: bytes, then records, then a layout, then typed columns."""
