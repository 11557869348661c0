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
