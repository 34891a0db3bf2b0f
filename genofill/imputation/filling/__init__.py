"""From a chunk's calls to its finished genotypes."""
