"""The fourth stage: review. Each new delivery is loaded or held, and the verdict is entered in the ledger."""
