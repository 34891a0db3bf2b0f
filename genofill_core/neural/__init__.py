"""What STICI and SCDA share. `options` and `hardware` are light: they never import Keras."""

import os

# Read when Keras is first imported. Without the first, ~/.keras/keras.json would choose the backend.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # gains little here, and prints a notice at any log level
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # so that several processes can share a card
