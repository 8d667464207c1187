-- A column that is constant on the outer join's optional side is NULL too
select l.k, y from l left join r on l.k = r.k and y = 'p' order by y, 1
select u.id, c from users u left join (select k, 1 c from r) q on k = u.id order by c, u.id
select distinct on (y) y, l.k from l left join r on l.k = r.k and y = 'p' order by y, 2
select level, count(*) from users u left join events e on e.user_id = u.id and level = 'ERROR' group by 1 order by 1 desc
-- A group's key is no longer unique after a set-returning function
select k, unnest(array[2, 1]) u from l group by k order by k, u
select k, count(*) from (select distinct k from l) a, generate_series(1, k) u group by k, u
select h.k, y from (select distinct k from l) h, lateral (select y from r where r.k = h.k order by y limit 2) q order by h.k, y desc
-- Each join has its own way with NULL
select count(*) from l a join l b on a.k is not distinct from b.k cross join r
select count(*) from l a join l b on a.k is not distinct from b.k where a.x = b.x
select count(*) from l a join l b on a.k = b.k join l c on c.x is not distinct from a.x
select count(*) from (select k from l except all select k from r) q join t on t.i = q.k
-- Two lists
select count(*) from l where k not in (1, 2) or k not in (3, 4)
select (k = 1 or k = 2) and (k = 3 or k = 4) from l
select count(*) from l, r where l.k in (r.k, 7) and l.k in (1, 2)
select count(*) from l where x in ('a', 'b') and x not in (x, 'q')
-- Frames
select id, sum(seconds) over (order by id rows 1 preceding) = 0 from requests
select id, stddev(seconds) over (order by id rows 1 preceding) > 0 from requests
select f, sum(f) over (order by n rows 1 preceding) from (values (1, 1e20::float8), (2, 1), (3, 1), (4, 1)) v(n, f)
select f, avg(f) over (order by n rows 1 preceding) from (values (1, 'NaN'::float8), (2, 1), (3, 1)) v(n, f)
select id, rank() over (order by id), array_agg(id) over (order by id desc) from users where id < 4
select id, array_agg(id) over (order by id desc) from (select id from users order by id limit 3) q
-- The whole of a row that an outer join did not find
select count(r.*), count(r) from l left join r using (k)
select row_to_json(r), r::text from l left join r using (k)
-- Negative zero, NaN and infinity
select count(*) from requests where round(seconds - 0.2) in (0, 1, 2, 3)
select id from requests order by round(seconds - 0.2), id
select id, count(*) over (partition by round(seconds - 0.2)) from requests
select count(*) from requests where seconds = 0 and seconds = '-0'
select g, min(f), max(f) from (values (1, 1::float8), (1, 'NaN'), (1, 2), (2, 'Infinity'), (3, '-Infinity')) v(g, f) group by g
select array[-f] @> array[0::float8], array[-f] = array[f], row(-f, 1)::text from (values (0::float8), (1)) v(f)
-- Aggregates
select b, count(*) over (order by b range between 1 preceding and 5 following) from t
? with recursive c(n) as (select 1.0 union select n * 1.0 from c where scale(n) < 4) select * from c
select k, c from r left join (select count(*) c from l) a on false
select * from (select count(*) from l) q where random() < -1
select 'a' c, count(*) from l group by rollup(1)
select sum(random()) = sum(random()) from l
select regr_r2(1, k) from l
select k from l order by k offset 1 fetch first 0 rows with ties
-- One condition guards another
select avg(s::int) filter (where s ~ '^\d+$') from t
select k, sum(10 / (k - 1)) filter (where k <> 1) from l group by k
select sum(10 / (k - 1)) filter (where k <> 1) over () from l
select case when k <> 1 and 10 / (k - 1) > 1 then 1 end from l
select k = 1 or 10 / (k - 1) > 1 from l
select count(*) filter (where k <> 1 and 10 / (k - 1) > 1) from l
select coalesce(k = 1, 10 / (k - 1) > 0) from l
-- The same subquery, written twice
select k / (select max(k) from r), count(*) from l group by k / (select max(k) from r)
select distinct (select max(y) from r where r.k = l.k) from l order by (select max(y) from r where r.k = l.k)
-- Syntax
select ~ 1 + 2, @ -3 + 1, |/ 16 + 9
select k>-1, k>=-1 from l
select date_trunc('hour', ts) as interval, count(*) from requests group by interval order by interval desc
select q.user from (select 'a' as user) q
with top as (select 1 x) select top.x from top
select count(*) view from l output
select extract("hour" from ts) from t
select distinct on (k, k) k, x from l order by k, x
-- What people and dashboards ask of logs
with g as (select user_id, ts, id, case when ts - lag(ts) over (partition by user_id order by ts, id) <= interval '30 minutes' then 0 else 1 end fresh from requests), s as (select *, sum(fresh) over (partition by user_id order by ts, id) n from g) select user_id, n, min(ts), max(ts) - min(ts) length, count(*) from s group by 1, 2
with a as (select user_id, min(ts) t from requests where path = '/' group by 1), b as (select r.user_id, min(ts) t from requests r join a on a.user_id = r.user_id and r.ts > a.t where path like '/api%' group by 1) select count(a.t), count(b.t), round(100.0 * count(b.t) / nullif(count(a.t), 0), 1), avg(b.t - a.t) from a left join b using (user_id)
select host, status, min(id), max(id), count(*) from (select *, row_number() over (partition by host order by id) - row_number() over (partition by host, status order by id) island from requests) q group by host, status, island having count(*) > 1
select user_id, min(d), max(d) from (select user_id, d, d - (dense_rank() over (partition by user_id order by d))::int g from (select distinct user_id, ts::date d from requests) a) b group by user_id, g
NY select date_trunc('day', ts) as time, percentile_cont(array[0.5, 0.95]) within group (order by seconds), percentile_disc(0.99) within group (order by bytes), mode() within group (order by status) from requests group by 1 order by 1
BERLIN select g as time, coalesce(n, 0) from generate_series('2024-03-30'::timestamptz, '2024-04-01', '1 hour') g left join (select date_trunc('hour', ts) h, count(*) n from requests group by 1) q on h = g order by 1
select g::date, count(r.id) from generate_series(date '2024-03-08', date '2024-03-12', interval '1 day') g left join requests r on r.ts >= g and r.ts < g + interval '1 day' group by 1 order by 1
select g, count(id) from generate_series((select date_trunc('month', min(ts)) from requests), (select max(ts) from requests), '1 month') g left join requests on date_trunc('month', ts) = g group by g order by g
select * from (select host, path, count(*) n, row_number() over (partition by host order by count(*) desc, path) r from requests group by 1, 2) q where r <= 3
select h.host, q.* from (select distinct host from requests) h cross join lateral (select id, seconds from requests r where r.host = h.host order by seconds desc nulls last, id limit 2) q
select distinct on (host) host, ts, status from requests order by host, ts desc nulls last, id
select floor(extract(epoch from ts) / 300) * 300 as "time", host as metric, avg((status >= 500)::int) from requests where ts between '2024-03-09T00:00:00Z' and '2024-03-11T00:00:00.5Z' group by 1, 2 order by 1, 2
select to_timestamp(floor(extract(epoch from ts) / 3600) * 3600) at time zone 'UTC' as time, count(*) filter (where status >= 500)::float / count(*) from requests group by 1 order by 1
select status / 100 || 'xx' as class, count(*), round(count(*) * 100.0 / sum(count(*)) over (), 2) pct, repeat('#', (count(*) / 10)::int) from requests group by 1 order by 1
select doc::jsonb #>> '{user,name}' who, avg((doc::jsonb ->> 'n')::int), bool_or((doc::jsonb -> 'user' -> 'admin')::boolean) from requests group by 1
select tag, count(*) from requests, jsonb_array_elements_text(doc::jsonb -> 'tags') tag group by 1 order by 2 desc, 1
select e.key, jsonb_typeof(e.value), count(*) from events, jsonb_each(doc::jsonb) e group by 1, 2
select id from requests where doc::jsonb @> '{"user": {"admin": true}}' and doc::jsonb -> 'tags' ?| array['a', 'z']
select json_agg(q order by host) from (select host, count(*) n from requests group by 1) q
select host, jsonb_object_agg(status, n) from (select host, status, count(*) n from requests where status is not null group by 1, 2) q group by 1
select regexp_replace(path, '\d+', ':id', 'g'), split_part(path, '?', 1), substring(path from '^/([^/]+)'), (regexp_match(path, 'id=(\d+)'))[1]::int, count(*) from requests group by path
select word, count(*) from events, regexp_split_to_table(lower(message), '\s+') word group by 1
select m[1] from events, regexp_matches(message, '(\d+)', 'g') m
select width_bucket(seconds, 0, 1000, 10), count(*), to_char(avg(seconds), 'FM999,990.00'), pg_size_pretty(sum(user_id)) from requests group by 1
NY select (date_trunc('week', cast(("public"."requests"."ts" + interval '1 day') as timestamp)) + interval '-1 day') as "ts", count(*) as "count" from "public"."requests" group by (date_trunc('week', cast(("public"."requests"."ts" + interval '1 day') as timestamp)) + interval '-1 day') order by (date_trunc('week', cast(("public"."requests"."ts" + interval '1 day') as timestamp)) + interval '-1 day') asc
select "source"."h", sum(count(*)) over (order by "source"."h" asc rows unbounded preceding) from (select cast(extract(hour from "ts") as integer) "h" from "public"."requests") as "source" group by "source"."h" order by "source"."h" asc
select floor((cost - -100.0) / 12500.0) * 12500.0 + -100.0, count(*) from requests group by floor((cost - -100.0) / 12500.0) * 12500.0 + -100.0
select coalesce(nullif((cast(extract(dow from ts) as integer) + 1) % 7, 0), 7), count(distinct user_id) from requests group by 1
select date_trunc('hour', ts) + interval '1 minute' * 5 * floor(extract(minute from ts) / 5) as __timestamp, count(*) from requests where ts >= to_timestamp('2024-03-09 00:00:00.000000', 'YYYY-MM-DD HH24:MI:SS.US') and ts < to_date('2024-04-01', 'YYYY-MM-DD') group by 1 order by 1 limit 10000
select cast(trunc(extract(year from "requests"."ts")) as integer) as "yr:ts:ok", sum(cast(1 as bigint)) as "cnt", sum("requests"."cost") from "public"."requests" "requests" group by 1 having (count(1) > 0)
select cast(date_trunc('day', cast(ts as date)) + (-extract(dow from ts) * interval '1 day') as date), strpos(cast(path as text), 'api') > 0, count(*) from requests group by 1, 2
select a.host, sum(a.cost) from requests a inner join (select host, count(*) c from requests group by 1 order by 2 desc nulls last, 1 limit 3) t0 on (a.host is not distinct from t0.host) group by 1
with f as (select user_id, date_trunc('month', min(ts)) c from requests group by 1) select c, extract(month from age(date_trunc('month', ts), c)) m, count(distinct user_id) from requests join f using (user_id) group by 1, 2
select d, n, n - lag(n) over w, round(avg(n) over (w rows 6 preceding), 2), (n - avg(n) over ()) / nullif(stddev(n) over (), 0) from (select ts::date d, count(*) n from requests group by 1) q window w as (order by d)
select id, first_value(status) over (partition by g order by id) from (select *, count(status) over (order by id) g from requests) q
select e.id, (select r.id from requests r where r.host = e.host and r.ts <= e.acked order by r.ts desc, r.id limit 1) from events e where level = 'ERROR'
select coalesce(host, 'all'), status, count(*), grouping(host, status) from requests group by rollup(host, status)
select host, string_agg(distinct level, ', ' order by level), (array_agg(message order by ts desc, id))[1:2], count(distinct user_id) filter (where level ilike any (array['err%', 'warn%'])) from events group by 1
select host, corr(seconds, user_id), regr_slope(seconds, extract(epoch from ts)), regr_count(seconds, cost) from requests group by 1
select t, sum(d) over (order by t) from (select ts t, 1 d from requests union all select ts + seconds * interval '1 second', -1 from requests) q
KOLKATA select to_char(ts, 'Dy HH24'), date_bin('15 minutes', ts, '2024-01-01'), count(*) from requests where ts::time between '09:00' and '17:00' and extract(isodow from ts) < 6 group by 1, 2
select (count(*) filter (where seconds <= 0.5) + count(*) filter (where seconds > 0.5 and seconds <= 2) / 2.0) / count(*) apdex from requests
