"""Machines, their sections and their baselines."""
