"""The functions that the package exports, and that the command line calls."""
