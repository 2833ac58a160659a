"""The benchmark: `make bench`. docs/benchmark.md has the method, and receives the figures."""
