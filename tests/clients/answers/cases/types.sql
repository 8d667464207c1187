-- Literals
select 1, 2147483647, 2147483648, -2147483648, 9223372036854775807, -9223372036854775808, 9223372036854775808
select 1.50, .5, 5., 1e3, 1.5e-3, -0.0, 007
select 'a', null, true, false
select 'it''s', E'a\tb\\c\x41\u00e9', $$x'y$$, $q$a$$b$q$, 'a\n'
select int '5', bigint '5', numeric '1.50', bool 't', text 'x', double precision '1.5'
select date '2024-02-29', time '12:34', timestamp '2024-02-29', timestamptz '2024-02-29', interval '1 day'
select pg_typeof(1)::text, pg_typeof(1.0)::text, pg_typeof(ts)::text, pg_typeof(f)::text from t
-- Result types
select 1::int2 + 1::int2, 1::int2 + 1, 1 + 1::int8, 1 + 1.0, 1.0 + 1::float8, 1::float4 + 1::float4, 1::float4 + 1
select i + b / 2, i + f, i + d, d + f, d * d from t
select '1' + 1, '1.5' + 1.0, '2' * f, i = '1' from t
select coalesce(i, 0.5), coalesce(i, b), coalesce(d, f), coalesce(s, 'none'), coalesce(null, null) from t
select case when i = 1 then 1 when i = 2 then 2.50 else 0.1 end from t
select case i when 1 then 'one' end, case when i = 1 then null end, case when i = 1 then ts else '2024-01-01' end from t
select nullif(i, 1), nullif(d, 1), nullif(s, 'a'), greatest(i, d), least(i, f, b) from t
select greatest(date '2024-01-02', timestamp '2024-01-01 12:00'), coalesce(ts, date '2024-01-01') from t
select * from (values (1, 'a', null), (2.5, null, null)) v
-- Casts of numbers
select i::int2, i::int8, i::float4, i::float8, i::numeric, i::text, i::bool from t
select b::float4, b::float8, b::numeric, b::text from t
select f::int2, f::int, f::int8, f::float4, f::numeric, f::numeric(5, 0), f::text from t
select d::int2, d::int8, d::float4, d::float8, d::numeric(5, 1), d::numeric, d::text from t
select 0.5::int, 1.5::int, (-0.5)::int, (-2.5)::int8
select 0.5::float8::int, 1.5::float8::int, 2.5::float8::int, (-2.5)::float8::int8
select 0.1::float4::float8, 0.1::float8::float4, (1 / 3::float8)::numeric, 1e20::float8::numeric
select 1e15::float8::text, 1e14::float8::text, 0.0001::float8::text, 0.00001::float8::text, 1234567::float4::text
select 1.005::numeric(10, 2), 1.004::numeric(10, 2), (-1.005)::numeric(10, 2), 12::numeric(4, 2), 1.5::decimal(3)
select true::int, false::int, 0::bool, (-3)::bool, true::text, true::varchar
select cast(i as double precision), cast(i as character varying), cast(i as smallint), cast(i as float), cast(i as real) from t
-- Casts of text
select n::int2, n::int, n::int8, n::float8, n::numeric, n::numeric(5, 2) from t
select '+5'::int, ' -5 '::int8, ' 1.50 '::numeric, '1e2'::numeric, '1e2'::float8, '.5'::float8
select 'NaN'::float8, 'inf'::float8, '-Infinity'::float8, '-0'::float8, 'nan'::float4
? select 'NaN'::numeric
select x::bool from (values ('t'), ('TRUE'), ('on'), ('1'), (' y '), ('f'), ('no'), ('off'), ('0')) v(x)
select 'abc'::varchar, 'héllo'::varchar(2), 123456::varchar(3), 'abc'::name
? select 'ab'::char(4), 'abc'::char, length('ab'::char(4)), 'ab'::char(4) || 'x', 'ab'::char(4) = 'ab'
select 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'::uuid, 'a0eebc999c0b4ef8bb6d6bb9bd380a11'::uuid::text
select 'ab'::bytea, '\x00ff'::bytea::text, length('é'::bytea)
? select '192.0.2.7'::inet << '192.0.2.0/24'::cidr
-- Casts of times
select ts::date, ts::time, ts::timestamp, ts::date::text, ts::date::timestamptz from t
KOLKATA select ts, ts::date, ts::time, ts::timestamp, ts::text, ts::date::timestamptz from t
select '2024-01-02 03:04:05.678'::timestamp(0), '2024-01-02 03:04:05.678'::timestamptz(2), '03:04:05.5'::time(0)
select '2024-01-02T03:04:05Z'::timestamptz, '2024-01-02 03:04:05 +0530'::timestamptz, '2024-01-02 03:04 UTC'::timestamptz
select '2024-07-02 03:04 America/New_York'::timestamptz, '2024-01-02 03:04 PST'::timestamptz
select '20240102'::date, '2024/01/02'::date, '2024-1-2'::date, '01/02/2024'::date
select 'Jan 2, 2024'::date, '2 January 2024'::date, '2024-01-02 3:04 PM'::timestamp
select '2024-01-02 24:00'::timestamp, '2024-01-02 23:59:60'::timestamp, '2024-01-02 23:59'::date
select 'epoch'::timestamp, '0001-01-01'::date, '9999-12-31 23:59:59.999999'::timestamp
select count(*) from t where ts > '-infinity' and ts < 'infinity'
select x::timestamptz, x::timestamp, x::date from (values ('2024-01-02 23:30-05'), ('2024-01-02T01:02:03.5'), (null)) v(x)
select null::int, null::numeric, null::date, null::interval, null::jsonb, null::text[], null::int::text
-- Booleans and NULL
select a, b, a and b, a or b, not a, a < b from (values (true), (false), (null)) x(a), (values (true), (false), (null)) y(b)
select a is true, a is not false, a is unknown, a isnull, a notnull from (values (true), (false), (null)) x(a)
select null = null, null is not distinct from null, 1 is distinct from null, 1 != 2
select 2 between 3 and 1, 2 between symmetric 3 and 1, 5 between null and 3, 2 between null and 3
select 1 in (1.0, 2), 1 in (null, 2), '1' in (1, 2), null::int in (1)
select num_nulls(i, s, d), num_nonnulls(i, s, d) from t
select not 1 = 2, 1 = 1 is true, 1 is null is null, true or false and false
