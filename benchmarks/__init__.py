"""Measurements that the docs quote. Each takes its data as an argument."""
