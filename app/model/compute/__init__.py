"""What makes the loops fast: compiled kernels, threads, SIMD and compact numbers."""
