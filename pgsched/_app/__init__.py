"""What applications hold: the scheduler and the clients."""
