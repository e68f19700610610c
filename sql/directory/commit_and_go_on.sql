-- Lets workers see a question, in the middle of a client's own transaction.
commit and chain
