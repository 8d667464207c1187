-- Values out of range
select 2147483647 + i from t
select -2147483647 - i from t
select b + 1 from t
select b * 2 from t
select -(-b - 1) from t
select abs(-2147483647 - i) from t where i = 1
select (-2147483647 - i) / -1 from t where i = 1
select 32767::int2 + i::int2 from t
select b::int from t
select 40000::int2
select 1e10::int
select 'NaN'::float8::int
select (f * 1e19)::int8 from t
select d::numeric(3, 2) from t
select 99.995::numeric(4, 2)
select f * 1e308 from t
select 1e39::float8::float4
select exp(1000::float8)
select i / 0 from t
select i % 0 from t
select d / 0 from t
select f / (i - i) from t
select interval '1 day' / 0
select ln(f - f) from t
select sqrt(-d) from t
select power(-8::float8, 0.5)
select acos(2)
-- Malformed values
select s::int from t
select ''::int
select '1.0'::int
select '99999999999'::int
select s::float8 from t
select '1,5'::numeric
select 'maybe'::bool
select '2023-02-29'::date
select '2024-13-01'::timestamp
select '25:00'::time
select s::timestamptz from t
select 1 from t where ts > 'last week'
select 'soon'::interval
select 'x'::uuid
select '{1,2'::int[]
select '{a:1}'::json
select s::jsonb from t
select '"a"'::jsonb::int
select jsonb_array_length('{}')
select * from jsonb_array_elements('1')
select * from jsonb_each('[]')
select to_date('2024-02-30', 'YYYY-MM-DD')
select to_timestamp('x', 'YYYY')
select make_date(2024, 13, 1)
select ts at time zone 'Mars/Olympus' from t
select date_trunc('fortnight', ts) from t
select substr(s, 1, -1) from t
select split_part(s, ',', 0) from t
select s ~ '(' from t
select 'ab' like 'a\'
select generate_series(1, 2, 0)
select ntile(0) over () from t
select percentile_cont(1.5) within group (order by i) from t
select 1 limit -1
select 1 offset -1
select (select k from l)
select (select y from r where r.k = l.k) from l
-- Types that do not fit
select s + 1 from t
select 1 from t where n = 10
select 1 from t where i = s
select 1 from t where i like '1%'
select 1 from t where ts > 5
select ts + 1 from t
select ts + ts from t
select 1 || 2
select true + 1
select f % 2 from t
select length(i) from t
select sum(s) from t
select max(i > 0) from t
select string_agg(i, ',') from t
select 1 from t where i
select i and true from t
select case when i = 1 then i else s end from t
select coalesce(i, s) from t
select i from t union select s from t
select ts::int from t
select b::bool from t
select array[]
select '{}'::json = '{}'::json
-- Names and shapes
select nothing from t
select "I" from t
select * from nowhere
select * from nowhere.t
select t.i from t u
select nothing(1)
select lower()
select 1::nothing
select k from l, r
select 1 from l, l
select * from l join r using (x)
select i as j from t where j = 1
select i as j from t order by j + 1
select count(*) as c from t having c > 1
select i as a, s as a from t order by a
select i, count(*) from t
select s from t group by i
select 1 from t where count(*) > 1
select sum(count(*)) from t
select 1 from t where rank() over () = 1
select rank() from t
select sum(i) over w from t
select i from t order by 2
select i from t group by 0
select distinct i from t order by s
select distinct on (i) i from t order by s
select 1 union select 1, 2
select (select 1, 2)
select 1 in (select 1, 2)
values (1), (1, 2)
select * from l, (select l.k) q
select * from l as q(a, b, c)
select *
selec 1
select 1 from
select i, from t
select 'open
select top 1 i from t
