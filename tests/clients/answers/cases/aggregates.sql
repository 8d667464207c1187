select count(*), count(i), sum(i), sum(b), sum(f), sum(d), sum(i::int2), sum(f::float4) from t
select avg(i), avg(b), avg(f), avg(d) from t
select min(i), max(b), min(f), max(d), min(s), max(ts), min(ts::date) from t
select count(*), sum(i), avg(d), max(s), array_agg(i), string_agg(s, ','), bool_or(i > 0) from t where false
select i, count(*) from t where false group by i
select count(1), count(null), sum(1), max('a'), sum(0.5) from t
select count(*)
select sum(2147483647) + 1, sum(i) / count(*), sum(b) / count(*) from t
select sum(bytes), avg(bytes), avg(status), avg(cost) from requests
select stddev(seconds), stddev_pop(seconds), var_samp(seconds), var_pop(seconds) from requests
select stddev_samp(status), var_pop(status), variance(cost) from requests
select stddev(f), stddev_pop(f) from t where i = 1
select corr(seconds, status), covar_pop(seconds, status), regr_slope(seconds, id), regr_intercept(seconds, id), regr_r2(seconds, id), regr_count(seconds, id) from requests
select bool_and(cached), bool_or(cached), every(id > 0), bit_and(status), bit_or(status), bit_xor(bytes) from requests
select count(distinct k), count(distinct x), sum(distinct k), avg(distinct k), count(all k) from l
select count(distinct (k, x)), count((k, x)) from l
select array_agg(k order by k desc), array_agg(distinct k order by k), array_agg(x order by k nulls first, x desc) from l
select array_agg(distinct x), string_agg(distinct x, '') from l
select string_agg(x, null order by x), string_agg(distinct x, ', ' order by x desc), string_agg(k::text, '-' order by k) from l
select (array_agg(path order by ts desc nulls last, id))[1] from requests group by host
select k, count(*) filter (where x = 'a'), sum(k) filter (where false), count(distinct x) filter (where x <> 'b') from l group by k
select percentile_cont(0.95) within group (order by seconds), percentile_cont(0.25) within group (order by cost desc) from requests
select percentile_cont(array[0, 0.5, 1]) within group (order by status), percentile_disc(array[0.1, 0.9]) within group (order by host) from requests
select host, percentile_disc(0.5) within group (order by ts), mode() within group (order by status desc) from requests group by host
select percentile_cont(0.5) within group (order by ts - timestamptz '2024-01-01') from t
select percentile_cont(0.5) within group (order by k) filter (where k > 9), percentile_disc(0) within group (order by k) from l
? select rank(2) within group (order by k) from l
-- Grouping
select k + 1 as m, count(*) from l group by m
select (k + 1) * 2, count(*) from l group by k + 1
select k / 2 as k, count(*) from l group by k
select l.k, count(*) from l group by k, k
select count(*) from l group by x
select 'all', count(*) from l group by 1
select count(*) from l group by ()
select 1 from l having count(*) > 100
select k from l group by k having count(distinct x) > 1 or k is null
select k from l group by k order by count(*) desc, max(x), k
select distinct count(*) from l group by k
select case when k < 2 then 'low' else 'high' end, count(*) from l group by case when k < 2 then 'low' else 'high' end
select k, x, count(*), grouping(k), grouping(k, x), grouping(x, k) from l group by rollup (k, x)
select k, x, count(*) from l group by cube (k, x) having grouping(x) = 1
select k, x, count(*) from l group by grouping sets ((k), (k), (k, x), ())
select k, x, count(*) from l group by k, rollup (x) order by k, grouping(x), x
select k, x, count(*) from l group by rollup ((k, x))
select k, count(*) from l where false group by rollup (k)
select coalesce(upper(x), 'total'), count(*) from l group by rollup (upper(x))
-- Windows
select k, row_number() over (order by k), rank() over (order by k), dense_rank() over (order by k desc) from l where x is distinct from 'a' and k is not null
select k, percent_rank() over w, cume_dist() over w, sum(k) over w, count(*) over () from l window w as (order by k)
select id, ntile(7) over (order by id) from users
select i, lag(i) over w, lead(s, 1, 'end') over w, lag(d, -1) over w, lag(i, 0) over w, lag(d, 1, 0) over w from t window w as (order by i)
select i, first_value(s) over w, last_value(s) over w, nth_value(s, 2) over w from t window w as (order by i)
select id, sum(credit) over (w rows 2 preceding), avg(credit) over (w rows between 1 preceding and 1 following) from users window w as (order by id)
select id, count(*) over w, sum(id) over w, max(name) over w from users window w as (order by id rows between 3 preceding and 2 preceding)
select k, sum(k) over (order by k range between 1 preceding and 1 following), count(*) over (order by k desc range 1 preceding) from l
select k, count(*) over (order by k groups between 1 following and 2 following) from l
? select k, count(*) over (order by k range between unbounded preceding and unbounded following exclude group) from l
? select id, sum(id) over (order by id rows between 1 preceding and 1 following exclude current row) from users
? NY select id, count(*) over (order by ts range between interval '1 day' preceding and current row) from requests
select id, count(*) over (order by joined range '2 days' preceding), count(*) over (order by credit range 0.5 preceding) from users
select i, array_agg(i) over (order by i), string_agg(s, ',') over (order by i), count(*) filter (where i > 1) over (order by i) from t
select k, count(*), sum(count(*)) over (order by k), round(100.0 * count(*) / sum(count(*)) over (), 1) from l group by k
select distinct k, count(*) over (partition by k) from l
select i from t order by row_number() over (order by i desc)
select max(n) from (select row_number() over () as n from l) q
select * from (select host, id, row_number() over (partition by host order by seconds desc, id) as n from requests) q where n <= 2
select * from (select id, rank() over (order by id) as n from users) q where id > 27
select id, ts - lag(ts) over (partition by host order by ts, id) from requests
