"""What arrived and what was decided: the stored bytes, the ledger, and its deliveries. This part reads no rows."""
