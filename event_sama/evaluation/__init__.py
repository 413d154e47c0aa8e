"""J&F, benchmarks, protocols and baselines."""
