"""What items are like by their titles, tags, metadata and embeddings, and the cold items placed by that."""
