"""Benchmarks. Each times Bustle beside its peers in one run, on the same input and threads."""
