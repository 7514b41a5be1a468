"""Tools that know nothing of covers: errors, arrays, threads, kernels, limits and files."""
