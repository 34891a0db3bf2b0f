"""How well hidden genotypes were imputed: ways to hide them, simple rivals, and the scores."""
