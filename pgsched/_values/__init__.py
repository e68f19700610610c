"""Reading and checking the values that users give, and the errors for wrong ones."""
