"""Public panels that one command downloads, builds and trains. Only `steps` loads anything heavy."""
