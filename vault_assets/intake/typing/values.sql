-- The usual spellings of numbers, booleans and times. Each macro gives NULL for text that it cannot read.

create macro tidy(x) as case
    when ascii(x) between 33 and 126 and ascii(x[-1]) between 33 and 126 then x
    else nullif(regexp_replace(x, '^[\s\pZ\x{feff}]+|[\s\pZ\x{feff}]+$', '', 'g'), '')
end;

-- The text of a key's part: trimmed, and in Unicode's composed form, so that two spellings of ë are one key.
create macro as_key(x) as case when strlen(x) = length(x) then tidy(x) else nfc_normalize(tidy(x)) end;

-- A position as text that sorts like the log. It is split at punctuation, and of two pieces the shorter comes first.
-- So binlog.999999 comes before binlog.1000000, and hexadecimal numbers keep their order too.
create macro sortable(x) as array_to_string(
    [chr(48 + least(length(_piece), 70)::integer) || _piece for _piece in regexp_split_to_array(x, '[^\pL\d]+')], '!'
);

-- Numbers. `(5)`, `5-` and `−5` are all -5.
create macro signed(x) as regexp_replace(tidy(x), '^(?:\((.*)\)|(.*)-|−(.*))$', '-\1\2\3');

create macro with_point(x) as case
    when regexp_full_match(x, '[+-]?((\d+|[1-9]\d{0,2}([,''’\pZ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)')
    then regexp_replace(x, '[,''’\pZ]', '', 'g')
end;

create macro with_comma(x) as with_point(translate(x, '.,', ',.'));

create macro with_exponent(x) as case
    when regexp_full_match(x, '[+-]?\d+([.,]\d+)?[eE][+-]?\d{1,3}') then replace(x, ',', '.')
end;

-- The number if `scale` decimals hold it. 1.23457E+11 is a spreadsheet's way to drop digits, and is not taken.
create macro exponent(x) as coalesce(try_cast(regexp_extract(x, '[eE](.*)', 1) as integer), 0);
create macro decimals(x) as regexp_extract(x, '\.(\d*)', 1);
create macro within_scale(x, scale) as case
    when length(rtrim(decimals(x), '0')) - exponent(x) <= scale
        and exponent(x) <= greatest(10, length(decimals(x)))
    then x
end;

create macro finite(x) as case when isfinite(x) then x end;
create macro not_finite(x) as case when regexp_full_match(x, '(?i)nan|[+-]?inf(inity)?') then try_cast(x as double) end;

create macro as_boolean(x) as case
    when lower(x) in ('true', 't', 'yes', 'y', 'on', '1', '1.0', 'ja', 'j', 'wahr', 'oui', 'vrai') then true
    when lower(x) in ('false', 'f', 'no', 'n', 'off', '0', '0.0', 'nein', 'falsch', 'non', 'faux') then false
end;

-- Times: a day, then maybe a clock, then maybe an offset.
create macro day_part(x) as regexp_replace(x, '[T ,]+\d\d?:\d\d.*$|(T\d{6})?Z?$', '');
create macro clock_part(x) as regexp_replace(
    regexp_extract(x, '[T ,]+(\d\d?:\d\d.*|\d{6}Z?)$', 1), '^(\d\d)(\d\d)(\d\d)', '\1:\2:\3'
);

create macro plain_day(x) as case
    when regexp_full_match(x, '\d{4}[-/.]\d\d?[-/.]\d\d?') then try_strptime(translate(x, '/.', '--'), '%Y-%m-%d')
    when regexp_full_match(x, '[12]\d{7}') then try_strptime(x, '%Y%m%d')
    when regexp_matches(x, '[A-Za-z]{3}.*\d{4}$') then try_strptime(
        regexp_replace(x, '[-/., ]+', ' ', 'g'), ['%d %b %Y', '%d %B %Y', '%b %d %Y', '%B %d %Y']
    )
end;

create macro day_first(x) as case
    when regexp_full_match(x, '\d\d?[-/.] ?\d\d?[-/.] ?\d{4}')
    then try_strptime(translate(x, '/. ', '--'), '%d-%m-%Y')
end;

-- With dots, the day always comes first.
create macro month_first(x) as case
    when regexp_full_match(x, '\d\d?[-/]\d\d?[-/]\d{4}') then try_strptime(replace(x, '/', '-'), '%m-%d-%Y')
end;

create macro iso_clock(x) as case
    when x = '' then '00:00:00'
    when regexp_full_match(x, '\d\d?:\d\d(:\d\d([.,]\d{1,9})?)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)?')
    then regexp_replace(
        regexp_replace(translate(x, ', ', '.'), 'UTC|GMT', 'Z'), '^(\d\d?:\d\d)($|[Z+-])', '\1:00\2'
    )
    else strftime(try_strptime(upper(regexp_replace(x, '\pZ', '', 'g')), ['%I:%M%p', '%I:%M:%S%p']), '%H:%M:%S')
end;

create macro at_clock(day, x) as strftime(day, '%Y-%m-%d ') || iso_clock(clock_part(x));

-- PostgreSQL's infinite dates and times.
create macro end_of_time(x) as case x when 'infinity' then '9999-12-31 00:00:00Z' when '-infinity' then '0001-01-01 00:00:00Z' end;

create macro has_offset(x) as regexp_matches(x, '\d ?(Z|UTC|GMT)$|:\d\d([.,]\d+)? ?[+-]\d\d(:?\d\d)?$');

-- ISO text to a value. A time without an offset is in the connection's zone; a date has no time of day to lose.
create macro as_timestamp(x) as timezone('UTC', try_cast(x as timestamptz));
create macro as_date(x) as case when regexp_full_match(x[11:], '[ 0:.Z+]*') then try_cast(x[:10] as date) end;
create macro whole_year(x) as case when year(x) >= 1000 then cast(x as varchar) end;

-- A rejected row's fields, as one line.
create macro as_csv(fields) as array_to_string(list_transform(fields, lambda field: case
    when regexp_matches(field, '[",\n]') then '"' || replace(field, '"', '""') || '"'
    else replace(coalesce(field, ''), chr(64976), '?')
end), ',');

-- What an erasure leaves of a row has a stub: a JSON object with the text of each column that no field gives any more.
-- In archive format 2, a stub was the word `stub` or `leaving`.
create macro stub_has(stub, name) as coalesce(try(json_exists(stub, '/' || name)), false);
create macro stub_text(stub, name) as try(stub ->> ('/' || name));
create macro only_ends_key(stub) as coalesce(stub = 'leaving', false) or stub_has(stub, '_leaving');

-- A key's part in one spelling, whatever type it is declared with: 007, 7 and 7.0 are all 7.
create macro without_type(x) as coalesce(
    rtrim(rtrim(try_cast(with_point(signed(x)) as decimal(38, 9))::varchar, '0'), '.'),
    strftime(try_cast(at_clock(coalesce(plain_day(day_part(x)), day_first(day_part(x))), x) as timestamp), '%c.%f'),
    x
);
