"""What arrived and what was decided: the stored bytes and the ledger. This part reads no rows."""
