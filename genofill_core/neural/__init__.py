"""What STICI and SCDA share. `options` and `hardware` are light: they never import Keras."""
