"""The formats of a result. Regions are encoded apart, in any thread or process, and joined at the end."""
