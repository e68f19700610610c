"""Saying what became of an instant, and what a deploy would change."""
