"""Measures pgsched beside its peers. See docs/explanation/performance.md."""
