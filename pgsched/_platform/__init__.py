"""All that differs between Linux, macOS and Windows. Each module here imports on all three."""
