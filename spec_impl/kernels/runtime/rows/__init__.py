"""Row kernels, for both devices. A device supplies only a `Team`: the lanes of a vector, or the threads of a warp."""
