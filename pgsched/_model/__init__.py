"""Jobs, their policies and the records that callers get. Nothing here does input or output."""
