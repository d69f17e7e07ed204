"""The numerical building blocks: compiled kernels, shards, sparse matrices, the SVD and top-k."""
