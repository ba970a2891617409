"""Trainings, studies and the model versions that they make."""
