sources:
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

hubs:
  carrier: {key: [carrier_id]}
  punctuality: {key: [days_from]}

links:
  shipment: {between: [position, address, carrier], sources: [lieferung]}

satellites:
  shipment: {parent: shipment, source: lieferung, columns: [lieferdatum]}
  carrier: {parent: carrier, source: lieferdienst, columns: all}
  punctuality: {parent: punctuality, source: href_termintreue, columns: all}
