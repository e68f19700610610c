"""When a schedule fires. Nothing here does input or output."""
