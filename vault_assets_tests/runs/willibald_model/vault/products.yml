sources:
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
  ref_produkt_typ:
    kind: snapshot
    key: [typ]
    columns: {typ: integer, bezeichnung: text}
    hubs: {product_type: [typ]}

hubs:
  product: {key: [product_id]}
  category: {key: [category_id]}
  product_type: {key: [type_id]}

links:
  category_parent: {between: [category, parent], sources: [produktkategorie], effectivity: true}

satellites:
  category: {parent: category, source: produktkategorie, columns: [name]}
  product: {parent: product, source: produkt, columns: all}
  product_type: {parent: product_type, source: ref_produkt_typ, columns: all}
