"""A rig that runs real workers on a real PostgreSQL, injects faults, and checks the promises."""
