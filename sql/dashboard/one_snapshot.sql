-- Keeps true: the parts of a page agree. A run that ends meanwhile is counted once, not twice or never.
set transaction isolation level repeatable read
