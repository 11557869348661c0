description: An order counts for the city in which its customer lived at the time.
given:
  customers/2026-01-05.csv: "customer_id,name,city,born,Credit limit\nC1,Ada,Leeds,,\n"
  customers/2026-01-12.csv: "customer_id,name,city,born,Credit limit\nC1,Ada,Hull,,\n"
  orders/2026-01-14.csv: |
    order_id,buyer,status,total,changed_at,op
    1,C1,paid,10.00,2026-01-06 09:00:00,I
    2,C1,paid,25.50,2026-01-13 09:00:00,I
    3,C9,paid,4.00,2026-01-13 10:00:00,I
expect:
  sales_by_city:
    - {city: Leeds, total: 10.00}
    - {city: Hull, total: 25.50}
    - {city: unknown, total: 4.00}
