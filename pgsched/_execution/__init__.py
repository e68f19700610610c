"""Running one handler: its execution, signal, timeout and outcome."""
