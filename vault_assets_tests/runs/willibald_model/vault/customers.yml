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

hubs:
  customer: {key: [customer_id]}
  club: {key: [club_id]}
  address: {key: [address_id]}

links:
  customer_club: {between: [customer, club], sources: [kunde], effectivity: true}

satellites:
  customer: {parent: customer, source: kunde, columns: all}
  residences: {parent: customer, source: wohnort, columns: all, multi_active: [von]}
  club: {parent: club, source: vereinspartner, columns: all}
  address: {parent: address, source: lieferadresse, columns: all}

pits:
  customer: {parent: customer, snapshots: weekly, satellites: [customer, residences]}
