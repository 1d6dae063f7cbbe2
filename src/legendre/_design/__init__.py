"""From a formula's terms, or from arrays, to blocks of numbers and the design's columns."""
