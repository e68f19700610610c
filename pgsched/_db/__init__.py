"""Connections to PostgreSQL, statements and migrations."""
