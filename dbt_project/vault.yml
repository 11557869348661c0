# yaml-language-server: $schema=vault.schema.json
# A small tea shop. Its files are under landing/, and its one hand-written mart under models/marts/.

sources:
  customers:
    description: The CRM's weekly export of all customers.
    freshness: {warn_after: 8 days, error_after: 15 days}
    kind: snapshot # each delivery is the whole table, so a missing key is a deletion
    key: [customer_id]
    columns:
      customer_id: text
      name: text
      city: text
      born: date
      credit: {type: "decimal(12,2)", header: Credit limit}
    hubs:
      customer: [customer_id]

  orders:
    description: The shop's log of inserted, updated and deleted orders.
    kind: changes # keys that a delivery leaves out stay as they are
    key: [order_id]
    time: changed_at
    deleted_when: {column: op, values: [D]}
    columns:
      order_id: integer
      buyer: text
      status: text
      total: "decimal(12,2)"
      changed_at: timestamp
      op: text
    hubs:
      order: [order_id]
      customer: [buyer]

  logins:
    description: Sign-ins to the shop.
    kind: events # rows never change
    key: [login_id]
    time: logged_in_at
    columns:
      login_id: text
      customer_id: text
      device: text
      logged_in_at: timestamp
    hubs:
      customer: [customer_id]
      login: [login_id]

hubs:
  customer: {key: [customer_id]}
  order: {key: [order_id]}
  login: {key: [login_id]}

links:
  order_customer: {between: [order, customer], sources: [orders], effectivity: true}
  login_customer: {between: [login, customer], sources: [logins], columns: [device]}

satellites:
  customer_details: {parent: customer, source: customers, columns: [name, city, born]}
  customer_credit: {parent: customer, source: customers, columns: [credit]}
  customer_device: {parent: customer, source: logins, columns: [device]}
  order_details: {parent: order, source: orders, columns: [status, total]}

snapshots:
  daily:
    every: day
    start: 2026-01-05
    keep: {daily: 3 months, weekly: 1 year, monthly: forever}

pits:
  customer:
    parent: customer
    snapshots: daily
    satellites: [customer_details, customer_credit, customer_device]
  order:
    parent: order
    snapshots: daily
    satellites: [{name: order_details, mandatory: true}]

bridges:
  order_customer: {hub: order, links: [order_customer], snapshots: daily}

dimensions:
  customer: {parent: customer, satellites: [customer_details, customer_credit, customer_device]}

facts:
  orders: {source: orders, columns: [status, total], dimensions: {customer: customer}}

publish: [dim_customer, fct_orders, sales_by_city] # readable in data/published.duckdb while loads go on
