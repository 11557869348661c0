sources:
  bestellung:
    kind: snapshot
    key: [bestellungid]
    columns:
      {bestellungid: text, kundeid: text, allglieferadrid: text, bestelldatum: date, wunschdatum: date,
       rabatt: "decimal(6,2)"}
    hubs: {order: [bestellungid], customer: [kundeid], address: [allglieferadrid]}
  position:
    kind: snapshot
    key: [bestellungid, posid]
    columns:
      {bestellungid: text, posid: text, produktid: text, spezlieferadrid: text, menge: integer, preis: "decimal(10,2)"}
    hubs:
      position: {order_id: bestellungid, line_id: posid}
      order: [bestellungid]
      product: [produktid]
      address: [spezlieferadrid]
  rs_bestellung:
    kind: events
    key: [bestellungid, produktid]
    columns:
      {bestellungid: text, kundeid: text, vereinspartnerid: text, kaufdatum: date, kreditkarte: text, gueltigbis: text,
       kkfirma: text, produktid: text, menge: integer, preis: "decimal(10,2)", rabatt: "decimal(6,2)"}
    hubs:
      position: {order_id: bestellungid, line_id: produktid}
      order: [bestellungid]
      customer: [kundeid]
      club: [vereinspartnerid]
      product: [produktid]

hubs:
  order: {key: [order_id]}
  position: {key: [order_id, line_id]}

links:
  order_parties: {between: [order, customer, address], sources: [bestellung]}
  order_line: {between: [position, order, product], sources: [position, rs_bestellung], effectivity: true}
  order_club: {between: [order, club], sources: [rs_bestellung]}
  roadshow_sale:
    between: [position, order, customer]
    sources: [rs_bestellung]
    columns: [kaufdatum, kreditkarte, gueltigbis, kkfirma]

satellites:
  order: {parent: order, source: bestellung, columns: [bestelldatum, wunschdatum, rabatt]}
  shop_line: {parent: position, source: position, columns: [spezlieferadrid, menge, preis]}
  roadshow_line: {parent: position, source: rs_bestellung, columns: [menge, preis, rabatt]}
  order_club: {parent: order_club, source: rs_bestellung, columns: [], driving_key: [order]}

pits:
  position: {parent: position, snapshots: weekly, satellites: [shop_line, roadshow_line]}

bridges:
  sales: {hub: order, links: [order_line], snapshots: weekly}
