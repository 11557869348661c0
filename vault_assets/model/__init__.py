"""vault.yml to a typed, resolved model. This part imports no other."""
