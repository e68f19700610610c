"""One program for each peer. Each runs in its own environment, and follows ``inside``."""
