"""The layouts that genotyping services and breeders' tools write. Each is recognised, and read into a Matrix."""
