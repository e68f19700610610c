-- Blanks a tenant's id in rows that are not its own. Locks: those it changes.
update {{table}} set {{blanking}} where {{within}} and {{to_blank}}
