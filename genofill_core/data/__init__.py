"""The forms in which genotypes are held: an upload's calls, a harmonised cohort and a reference."""
