"""What applications hold: the scheduler, job classes and services."""
