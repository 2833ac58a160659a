"""Development tools: local cluster, scripted servers, benchmarks. Not shipped."""
