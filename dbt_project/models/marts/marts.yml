models:
  - name: dim_customer
    description: Each customer at each snapshot, with an unknown member.
    columns:
      - name: customer_key
        description: The PIT's dimension key.
        data_tests: [unique]
  - name: fct_orders
    description: Each live order at each snapshot.
    columns:
      - name: customer_key
        data_tests:
          - relationships:
              name: fct_orders_has_customer
              arguments: {to: ref('dim_customer'), field: customer_key}
