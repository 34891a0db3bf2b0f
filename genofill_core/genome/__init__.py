"""Names and places on a genome."""
