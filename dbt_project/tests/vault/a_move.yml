description: A customer who moves gets a new version, and one who stays does not.
given:
  customers/2026-01-05.csv: |
    customer_id,name,city,born,Credit limit
    C1,Ada,Leeds,1990-04-01,500
    C2,Ben,York,1985-11-23,500
  customers/2026-01-12.csv: |
    customer_id,name,city,born,Credit limit
    C1,Ada,Hull,1990-04-01,500
    C2,Ben,York,1985-11-23,900
expect:
  sat_customer_details:
    - {name: Ada, city: Leeds, ldts: 2026-01-05}
    - {name: Ada, city: Hull, ldts: 2026-01-12}
    - {name: Ben, city: York, ldts: 2026-01-05}
