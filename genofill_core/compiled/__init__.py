"""What every kernel is built with: the compiler, vectors and threads."""
