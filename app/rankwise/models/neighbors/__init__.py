"""The neighbour model: the SVD that cosines are taken in, and what each rank of it costs."""
