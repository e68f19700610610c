"""Alerts: what they say, when they open and resolve, and how they reach a receiver."""
