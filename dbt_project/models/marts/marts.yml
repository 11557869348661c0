models:
  - name: sales_by_city
    description: The live orders and their total, by the city of the customer at the time.
    columns:
      - name: city
        data_tests: [unique]
