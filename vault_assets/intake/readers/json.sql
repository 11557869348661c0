-- DuckDB reads a JSON fraction as a double. To keep its digits, it is first made a string that starts with U+FDD2.
-- The pattern passes over strings. Characters 1 and 2, which valid JSON never holds, mark the numbers meanwhile.
create macro numbers_as_text(json, number) as replace(replace(replace(
    regexp_replace(json, '("(?:[^"\\]|\\.)*")|(' || number || ')', '\1' || chr(1) || '\2' || chr(2), 'g'),
    chr(1) || chr(2), ''), chr(1), '"' || chr(64978)), chr(2), '"'
);

-- A double gives back any number of up to 15 digits.
create macro keep_long_numbers(json) as case
    when regexp_matches(json, '\d{9}\.\d|\.\d{8}') then numbers_as_text(json, '-?[\d.]{17,}(?:[eE][-+]?\d+)?')
    else json
end;

create macro keep_fractions(json) as numbers_as_text(json, '-?\d+(?:\.\d+(?:[eE][-+]?\d+)?|[eE][-+]?\d+)');

-- One text for equal values: keys in order, no spaces, and numbers without zeros at the end, so that 1.0 is 1.
create macro without_end_zeros(json) as if(
    regexp_matches(json, '\.\d*0[,}\]]'),
    regexp_replace(json, '("(?:[^"\\]|\\.)*")|(\d)\.0+([,}\]])|(\.\d*[1-9])0+([,}\]])', '\1\2\3\4\5', 'g'),
    json
);
create macro plain_json(json) as without_end_zeros(regexp_replace(json_normalize(json), '"\x{fdd2}([^"]*)"', '\1', 'g'));

-- An object with only the members whose keys, in lower case, are among the names.
create macro only_members(json, names) as '{' || array_to_string([
    to_json(_key) || ':' || json_extract(json, '/' || replace(replace(_key, '~', '~0'), '/', '~1'))
    for _key in json_keys(json) if list_contains(names, lower(trim(_key)))
], ',') || '}';

-- A spelling that no decimal mark can change.
create macro as_exact_number(x) as if(contains(x, '.') and not contains(lower(x), 'e'), x || 'e0', x);

-- A JSON column of a database, as the same value in a JSON file would read.
create macro json_as_text(json) as case
    when regexp_matches(json, '^\s*[\[{]') then plain_json(keep_long_numbers(json))
    when regexp_matches(json, '^\s*["n]') then json ->> '$'
    else json
end;

-- Debezium's envelope for a flattened event. Without `__op` or `__deleted`, the event is the row's new state.
create macro added_field(event, name) as coalesce(json_extract(event, '$.__source_' || name), json_extract(event, '$.__' || name));
create macro from_flattened(event, fields) as '{"after":' || event || ',' || substr(json_object(
    'op', coalesce(event ->> '$.__op', if((event ->> '$.__deleted') = 'true', 'd', 'u')),
    'ts_ms', json_extract(event, '$.__ts_ms'),
    'source', json_object(
        'ts_ms', json_extract(event, '$.__source_ts_ms'), 'lsn', added_field(event, 'lsn'), 'sequence', added_field(event, 'sequence'),
        'file', added_field(event, 'file'), 'pos', added_field(event, 'pos'), 'row', added_field(event, 'row'),
        'commit_lsn', added_field(event, 'commit_lsn'), 'change_lsn', added_field(event, 'change_lsn'),
        'event_serial_no', added_field(event, 'event_serial_no'), 'scn', added_field(event, 'scn')),
    'schema', case when fields is not null then json_object('fields', [json_object('field', 'after', 'fields', fields)]) end
), 2);

-- MongoDB's extended JSON as plain JSON: {"$oid": "5f"} is "5f", {"$numberLong": "7"} is 7, and a {"$date": 0} is ISO text.
create macro without_type_tags(json) as regexp_replace(
    regexp_replace(json, '\{\s*"\$number(?:Int|Long|Double|Decimal)"\s*:\s*"(-?\d[\d.eE+-]*)"\s*\}', '\1', 'g'),
    '\{\s*"\$(?:oid|uuid|date|numberDouble|numberDecimal)"\s*:\s*("[^"]*")\s*\}', '\1', 'g');
create macro from_extended_json(json) as array_to_string([
    if(_number = 1, _piece, strftime(epoch_ms(regexp_extract(_piece, '^-?\d+')::bigint), '"%Y-%m-%dT%H:%M:%S.%gZ"')
        || regexp_replace(_piece, '^-?\d+\s*\}', ''))
    for _piece, _number in regexp_split_to_array(without_type_tags(json), '\{\s*"\$date"\s*:\s*')
], '');

-- MongoDB's documents come as JSON text. Its log's order is that of the second, and then of `ord`.
create macro from_mongodb(event) as concat(
    '{"after":', coalesce(from_extended_json(event ->> '$.after'), 'null'),
    ',"before":', coalesce(from_extended_json(coalesce(event ->> '$.before', event ->> '$.filter')), 'null'), ',',
    substr(json_object('op', json_extract(event, '$.op'), 'ts_ms', json_extract(event, '$.ts_ms'), 'source', json_object(
        'ts_ms', json_extract(event, '$.source.ts_ms'), 'pos', (event ->> '$.source.ts_ms')::bigint // 1000, 'row', json_extract(event, '$.source.ord'))
    ), 2));
