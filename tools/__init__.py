"""Programs for working on pgsched itself. They are not installed."""
