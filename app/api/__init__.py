"""The HTTP API. This process never loads TensorFlow or Numba."""
