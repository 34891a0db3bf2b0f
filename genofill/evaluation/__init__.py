"""The runs of `genofill evaluate`. Models are trained and run by the same pipeline that serves jobs."""
