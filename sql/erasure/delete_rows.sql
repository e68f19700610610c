-- Deletes a tenant's rows among some rows of a table. Locks: those it deletes.
delete from {{table}} where {{within}} and {{owned}}
