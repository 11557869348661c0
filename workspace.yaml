load_from:
  - python_module: vault_assets
