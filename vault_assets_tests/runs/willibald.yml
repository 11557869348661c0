# The Willibald data of the DDVUG Data Warehouse Automation Challenge, by m2data for the DDVUG (CC BY 4.0):
# https://github.com/ddvug/Willibald-Data. The data itself is not part of this project.
sources:
  kunde:
    kind: snapshot
    key: [kundeid]
    columns:
      {kundeid: text, vereinspartnerid: text, vorname: text, name: text, geschlecht: text, geburtsdatum: date,
       telefon: text, mobil: text, email: text, kreditkarte: text, gueltigbis: text, kkfirma: text}
    hubs: {customer: [kundeid], club: [vereinspartnerid]}
  vereinspartner:
    kind: snapshot
    key: [vereinspartnerid]
    columns: {vereinspartnerid: text, kundeidverein: text, rabatt1: integer, rabatt2: integer, rabatt3: integer}
    hubs: {club: [vereinspartnerid], customer: [kundeidverein]}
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
  wohnort:
    kind: snapshot
    key: [kundeid, von]
    columns:
      {kundeid: text, von: date, bis: date, strasse: text, hausnummer: text, adresszusatz: text, plz: text, ort: text,
       land: text}
    hubs: {customer: [kundeid]}
  lieferadresse:
    kind: snapshot
    key: [lieferadrid]
    columns:
      {lieferadrid: text, kundeid: text, strasse: text, hausnummer: text, adresszusatz: text, plz: text, ort: text,
       land: text}
    hubs: {address: [lieferadrid], customer: [kundeid]}
  produktkategorie:
    max_shrink: 1 # each delivery has all new keys
    kind: snapshot
    key: [katid]
    columns: {katid: text, oberkatid: text, name: text}
    hubs: {category: [katid], parent: {hub: category, columns: [oberkatid]}}
  produkt:
    kind: snapshot
    key: [produktid]
    columns:
      {produktid: text, katid: text, bezeichnung: text, umfang: text, typ: integer, preis: "decimal(10,2)",
       pflanzort: text, pflanzabstand: text}
    hubs: {product: [produktid], category: [katid]}
  lieferung:
    kind: snapshot
    key: [bestellungid, posid]
    columns: {bestellungid: text, posid: text, lieferadrid: text, lieferdienstid: text, lieferdatum: date}
    hubs: {position: [bestellungid, posid], address: [lieferadrid], carrier: [lieferdienstid]}
  lieferdienst:
    kind: snapshot
    key: [lieferdienstid]
    columns:
      {lieferdienstid: text, name: text, telefon: text, fax: text, email: text, strasse: text, hausnummer: text,
       plz: text, ort: text, land: text}
    hubs: {carrier: [lieferdienstid]}
  href_termintreue:
    kind: snapshot
    key: [von]
    columns:
      von: {type: text, header: Anzahl Tage von}
      bis: {type: text, header: Anzahl Tage bis}
      bezeichnung: text
      bewertung: text
    hubs: {punctuality: [von]}
  ref_produkt_typ:
    kind: snapshot
    key: [typ]
    columns: {typ: integer, bezeichnung: text}
    hubs: {product_type: [typ]}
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
  customer: {key: [customer_id]}
  club: {key: [club_id]}
  order: {key: [order_id]}
  position: {key: [order_id, line_id]}
  address: {key: [address_id]}
  product: {key: [product_id]}
  category: {key: [category_id]}
  carrier: {key: [carrier_id]}
  punctuality: {key: [days_from]}
  product_type: {key: [type_id]}

links:
  customer_club: {between: [customer, club], sources: [kunde], effectivity: true}
  category_parent: {between: [category, parent], sources: [produktkategorie], effectivity: true}
  order_parties: {between: [order, customer, address], sources: [bestellung]}
  order_line: {between: [position, order, product], sources: [position, rs_bestellung], effectivity: true}
  order_club: {between: [order, club], sources: [rs_bestellung]}
  roadshow_sale:
    between: [position, order, customer]
    sources: [rs_bestellung]
    columns: [kaufdatum, kreditkarte, gueltigbis, kkfirma]
  shipment: {between: [position, address, carrier], sources: [lieferung]}

satellites:
  customer: {parent: customer, source: kunde, columns: all}
  residences: {parent: customer, source: wohnort, columns: all, multi_active: [von]}
  club: {parent: club, source: vereinspartner, columns: all}
  order: {parent: order, source: bestellung, columns: [bestelldatum, wunschdatum, rabatt]}
  shop_line: {parent: position, source: position, columns: [spezlieferadrid, menge, preis]}
  roadshow_line: {parent: position, source: rs_bestellung, columns: [menge, preis, rabatt]}
  order_club: {parent: order_club, source: rs_bestellung, columns: [], driving_key: [order]}
  address: {parent: address, source: lieferadresse, columns: all}
  category: {parent: category, source: produktkategorie, columns: [name]}
  product: {parent: product, source: produkt, columns: all}
  shipment: {parent: shipment, source: lieferung, columns: [lieferdatum]}
  carrier: {parent: carrier, source: lieferdienst, columns: all}
  punctuality: {parent: punctuality, source: href_termintreue, columns: all}
  product_type: {parent: product_type, source: ref_produkt_typ, columns: all}

snapshots:
  weekly: {every: week, start: 2022-03-14, end: 2022-03-28}

pits:
  customer: {parent: customer, snapshots: weekly, satellites: [customer, residences]}
  position: {parent: position, snapshots: weekly, satellites: [shop_line, roadshow_line]}

bridges:
  sales: {hub: order, links: [order_line], snapshots: weekly}
