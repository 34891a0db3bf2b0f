"""Our own architecture: a target is a mosaic of reference haplotypes, and a small network calibrates the copy."""
