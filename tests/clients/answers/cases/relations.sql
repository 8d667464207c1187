-- Joins
select * from l join r on l.k = r.k
select * from l join r using (k)
select * from l left join r using (k)
select * from l right join r using (k)
select * from l full join r using (k)
select k, l.k, r.k from l full outer join r using (k) where k > 1
select l.*, r.* from l full join r using (k)
select * from (select x, k from l) a natural join r
select * from l natural full join r as r(k, x)
select * from l natural join (select 1 as z) q
select * from l full join r using (k) full join (select i as k, s from t) u using (k)
select * from l join (select b as k from t) u using (k)
select * from l cross join r
select l.*, r.*, t.i, t.s from l, r, t where l.k = r.k and r.k = t.i
select * from l left join r on l.k = r.k and l.x = 'a'
select * from l left join r on l.k = r.k where r.k is null
select * from l left join r on l.k < r.k
select * from l left join r on false
select * from l full join r on l.k = r.k and x <> y
select * from l join r on l.k is not distinct from r.k
select * from l join r on l.k = r.k or x = y
select l.*, r.*, t.s from l left join (r join t on r.k = t.i) on l.k = r.k
select * from l left join (select k, 1 as one, coalesce(y, '') as y from r) q using (k)
select j.k, j.y from (l join r using (k)) j
select a.k, b.k from l a join l b on a.k = b.k + 1
select k, d, f from l join t on k = d or k = f * 2
NY select count(*) from requests a join events b on a.ts = b.ts
select * from l, lateral (select k * 2 as twice) q
select * from l cross join lateral (select count(*) from r where r.k = l.k) q
select * from l left join lateral (select y from r where r.k = l.k order by y desc limit 1) q on true
select * from l join lateral (select y from r where r.k > l.k) q on y <> x
-- Subqueries
select (select 1), (select k from r where false), (select max(k) from r) + 1, exists (select from r)
select k, (select count(*) from r where r.k = l.k), (select count(*) + 1 from r where r.k > l.k) from l
select k, (select y from r where r.k = l.k order by y limit 1) from l
select k, (select l.k + 1), (select x || y from r where r.k = 4) from l
select k, (select coalesce(sum(k), -1) from r where r.k = l.k having count(*) < 2) from l
select k from l where 0 = (select count(*) from r where r.k = l.k)
select k from l where k in (select k from r)
select k from l where k not in (select k from r)
select k from l where k not in (select k from r where k is not null)
select k from l where k not in (select k from r where false)
select k, x from l where x not in (select y from r where r.k = l.k)
select k, k in (select k from r), k not in (select k from r where k > 1), exists (select 1 from r where r.k = l.k) from l
select k from l where x = 'c' or k not in (select k from r where k > 1)
select k from l where not exists (select 1 from r where r.k = l.k and y <> x)
select k from l where exists (select count(*) from r where r.k = l.k)
select k from l where exists (select 1 from r where r.k = l.k and exists (select 1 from t where i = r.k and s = l.x))
select k, k > any (select k from r), k >= all (select k from r), k < all (select k from r where false), k = some (select 2) from l
select k, count(*) from l group by k having count(*) > (select count(*) from r where r.k = l.k)
select i from t order by (select count(*) from l where k = i), i
select * from l left join r on r.k = l.k and y = (select max(y) from r s where s.k = l.k)
select count(*) filter (where k in (select k from r)), sum((select max(i) from t)) from l
select k from l where k in (select k from r order by k limit 1)
-- Rows
select (1, 2) < (1, 3), (1, null::int) < (2, 0), (1, null::int) = (1, 2), (1, null::int) <> (2, 2), row(1, 'a') >= row(1, 'a')
select (k, x) is null, (k, x) is not null, (k, x) is distinct from (null::int, 'c'::text) from l
select k, x, (k, x) in ((1, 'a'), (3, 'z')) from l
select k, x from l where (k, x) in (select k, y from r)
select k, x from l where (k, x) not in (select k, y from r)
select id from requests where (ts, id) > ('2024-11-03', 10) order by ts, id limit 5
select row(1, 'a b', null), (k, x)::text from l
-- Set operations
select k from l union select k from r order by 1
select k from l union all select k from r order by k desc limit 4
select k from l intersect select k from r
select k from l intersect all select k from l where x = 'a' or x is null
select k from l except select k from r
select k from l except all select k from r
select 1 union select 2 intersect select 3
select 1 union all select 1 except select 2
select i as first from t union all select d from t
select i from t union select b from t union select f from t
select null union all select 1 union all select '2'
select 'a' union select null
NY select ts from t union all select date '2024-01-01'
(select k from l order by k limit 1) union all (select k from r order by k desc limit 1)
select 1, 1 union all values (2, 3)
select 'l' as side, count(*) from l union all select 'r', count(*) from r order by side
-- WITH
with a as (select k from l), b(n) as (select k + 1 from a) select * from a join b on k = n
with l as (select k + 10 as k from l) select * from l
with a as materialized (select 1 as n), b as not materialized (select 2 as n) select * from a, b
? with a as (select random() as n) select count(distinct n) from (select n from a union all select n from a) q
with a as (select 1 as n) select (with a as (select 2 as n) select n from a), n from a
with recursive c(n) as (select 1 union all select n + 1 from c where n < 5) select sum(n), count(*) from c
with recursive c(n) as (values (0) union select (n + 1) % 3 from c) select * from c
with recursive c as (select date '2024-02-27' as day union all select day + 1 from c where day < '2024-03-02') select * from c
with recursive c(id, trail) as (select id, array[id] from users where id < 4 union all select u.id, trail || u.id from c join users u on u.user_id = c.id where u.id <> all(trail)) select * from c
with recursive c(n) as (select 1 union all select n + 1 from c) select * from c limit 3
with recursive c as (select 1 as n) select * from c
-- Order and limits
select k from l order by k nulls first
select k, x from l order by k desc nulls last, x desc
select -k as k from l order by k
select -k as k from l order by l.k
select -k as k from l order by k + 0
select x from l order by k, lower(x), x
select k as x, x as k from l order by k, x
? select k from l order by k using >
select k > 1 from l order by 1
select k from l order by k offset 5
select k from l order by k limit null offset null
select k from l order by k limit 1 + 1
select k from l order by k limit (select count(*) from t)
select k from l limit 0
select k from l order by k offset 1 row fetch next 3 rows only
select k from l order by k fetch first row with ties
select distinct k, x from l
select distinct lower(x) from l order by lower(x)
select distinct on (k) k, x from l order by k, x desc
select distinct on (1) lower(x), k from l order by 1, 2
select distinct on (host, status) id from requests order by status, host, ts desc, id
values (2, 'b'), (1, 'a') order by 1
table r
select from r
select count(*) from r tablesample bernoulli (0)
-- Names
select 1 as A, 2 as "A b", 3 c, 4 as select, 5 "é", 6 as "a.b", 7 as a
select k, l.k, (k), -k, k + 1, k::text, (k + 1)::text, cast(1 as bigint), '1'::integer, k is null from l
select case when true then 1 end, case when true then 1 else k end, coalesce(k, 0), nullif(k, 0), greatest(k, 0), array[k], (array[k])[1] from l
select trim(x), trim(leading from x), substring(x from 1), position('a' in x), x collate "C", pg_catalog.lower(x) from l
select extract(day from ts), ts at time zone 'UTC', interval '1 day', date '2024-01-01', 1::double precision, 'a'::character varying from t
select (select max(k) from l), (select 1), (select 1 as one), exists (select 1), array(select 1), count(*) over ()
select * from (select 1, 2, k, k from r) q
select * from (values (1, 2)) v(a)
select a, x from l as q(a)
select *, k, r.* from r
select K, "k", PUBLIC.R.Y, R.y from R
select logmill.public.r.k from logmill.public.r
select 1 as aaaaaaaaaabbbbbbbbbbccccccccccddddddddddeeeeeeeeeeffffffffffgggggggggg
select current_user, session_user, current_database(), current_schema, current_catalog
select /* a /* nested */ comment */ 1; -- and another
