"""Accuracy that is measured on the upload itself."""
