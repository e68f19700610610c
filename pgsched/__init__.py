"""Cron and interval jobs for Python, kept in PostgreSQL."""
