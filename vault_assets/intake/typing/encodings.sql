-- Values that programs encode, as the text that a person would write. Any other text stays as it is.

create macro from_epoch(x, microseconds, suffix) as case
    when regexp_full_match(x, '-?\d{1,20}(\.\d{1,9})?')
    then coalesce(try(make_timestamp(floor(x::decimal(29, 9) * microseconds)::bigint)::varchar || suffix), 'too far')
    else x
end;

create macro from_epoch_days(x) as case
    when regexp_full_match(x, '-?\d+') then coalesce(try((date '1970-01-01' + x::integer)::varchar), 'too far')
    else x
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
