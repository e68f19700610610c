"""Turning due instants and requests into occurrences."""
