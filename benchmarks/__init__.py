"""Benchmarks of tipcast beside its peers; run one with `make -s bench NAME=...`."""
