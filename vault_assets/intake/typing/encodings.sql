-- Values that programs encode, as the text that a person would write. Any other text stays as it is.

create macro from_epoch(x, microseconds, suffix) as case
    when x in ('9223372036825200000', '-9223372036832400000') then 'too far'
    when regexp_full_match(x, '-?\d{1,20}(\.\d{1,9})?')
    then coalesce(try(make_timestamp(floor(x::decimal(29, 9) * microseconds)::bigint)::varchar || suffix), 'too far')
    else x
end;

create macro from_epoch_days(x) as case
    when regexp_full_match(x, '-?\d{1,7}') then (date '1970-01-01' + x::integer)::varchar
    when regexp_full_match(x, '-?\d+') then 'too far'
    else x
end;

-- A spreadsheet counts days and their fractions, in local time. Programs disagree on the days before March 1900.
create macro from_spreadsheet_days(x) as case
    when not regexp_full_match(x, '\d{1,7}([.,]\d+)?') then x
    when replace(x, ',', '.')::double < 61 then 'unclear'
    else (timestamp '1899-12-30' + to_seconds(round(replace(x, ',', '.')::double * 86400)))::varchar
end;

-- Debezium writes PostgreSQL's infinite dates and times as these numbers. A snapshot has other ones than the log.
create macro with_infinity(x, decoded) as case
    when x in ('9223372036825200000', '-2147472692', '-622191234') and decoded in ('too far', 'unclear') then 'infinity'
    when x in ('-9223372036832400000', '-2147472691', '-625821272') and decoded in ('too far', 'unclear') then '-infinity'
    else decoded
end;

create macro clock_of(x, microseconds) as if(regexp_full_match(x, '\d+'), from_epoch(x, microseconds, '')[12:], x);

-- Debezium counts a timestamp in the unit of the column's precision. Without its schema, the number's size shows the
-- unit. Between the sizes, it could be the 1970s or a far future in a coarser unit; only 9999-12-31 is clear there.
-- Beside the column's `largest`, a number of a coarser unit's size could be in the first weeks of 1970.
create macro from_epoch_of_any_unit(x, largest) as case
    when not regexp_full_match(x, '-?\d+') then x
    when x <> '0' and abs(x::double) < case when largest >= 2.6e17 then 7.3e15 when largest >= 2.6e14 then 7.3e12 end
    then 'unclear'
    when abs(x::double) < 7.3e12 or x::double between 2.534021e14 and 2.534024e14 then from_epoch(x, 1000, '')
    when abs(x::double) < 2.6e14 then 'unclear'
    when abs(x::double) < 7.3e15 or x::double between 2.534021e17 and 2.534024e17 then from_epoch(x, 1, '')
    when abs(x::double) < 2.6e17 then 'unclear'
    else from_epoch(x, 0.001, '')
end;

-- Kafka Connect's decimal: the digits as an integer in two's complement, in base64.
create macro is_base64(x) as regexp_full_match(x, '([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}[A-Za-z\d+/=]=|[A-Za-z\d+/]{4})');
create macro signed_hex(x) as case
    when length(x) <= 32 then from_hex(lpad(x, 32, if(x >= '8', 'F', '0')))::bit::hugeint
end;
create macro padded_digits(n, scale) as lpad(abs(n)::varchar, greatest(length(abs(n)::varchar), scale + 1)::integer, '0');
create macro with_scale(n, scale) as if(n < 0, '-', '') || case
    when scale <= 0 then abs(n) || repeat('0', -scale)
    else padded_digits(n, scale)[:-scale - 1] || '.' || padded_digits(n, scale)[-scale:]
end;
create macro from_base64_decimal(x, scale) as case
    when is_base64(x) then coalesce(try(with_scale(signed_hex(hex(from_base64(x))), scale)), 'too long')
    else x
end;
create macro from_variable_decimal(x) as case
    when starts_with(x, '{') then coalesce(try(from_base64_decimal(x ->> 'value', (x ->> 'scale')::tinyint)), x)
    else x
end;
