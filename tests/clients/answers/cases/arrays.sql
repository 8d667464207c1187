select array[1, null], array[1, 2.5], array['a', null], array[true], array[1::int8], array[]::int[], array[1.5::float8]
select array['', 'a b', 'NULL', 'a,b', 'q"\', '{}', 'é'], array['a b', null]::text
NY select array[ts], array[ts::date], array[d], array[interval '1 day'] from t
select '{a, "b c" ,NULL,"NULL"}'::text[], '{}'::int[], '{1.50}'::numeric[], '{t,f}'::bool[], '{2024-01-02}'::date[]
select array[1.5, 2.5]::int[], array[1, 2]::text[], array['1']::int8[], array['a']::varchar[]
? select array[[1, 2], [3, 4]], (array[[1, 2], [3, 4]])[2][1], cardinality(array[[1, 2], [3, 4]])
select a[1], a[4], a[null], a[2:], a[:2], a[0:9], a[3:2] from (values (array[10, 20, 30])) v(a)
select array_length(a, 1), cardinality(a), array_lower(a, 1), array_upper(a, 1), array_ndims(a), array_length(a, 2) from (values (array[5, 6]), ('{}'), (null)) v(a)
select array[1] || 2, 0 || array[1], array[1] || array[2], array[1] || null::int[], array[1] || '{2}'
select array_append(null::int[], 1), array_prepend(1, array[2]), array_cat(array[1], null), array_append(array[1], null)
select array_position(array['a', null], null), array_position(array[1], 2), array_positions(array[1, 2, 1], 1)
select array_remove(array[1, 2, 1, null], 1), array_remove(array[1, null], null), array_replace(array[1, 2, 1], 1, 9)
select array[1, 2] @> array[2, 2], array[1] <@ '{1,2}', array[1] && array[2], array[1, null] @> array[null::int], array[1] @> '{}'
select array[1, null] = array[1, null], array[1, 2] < array[1, 2, 0], array[2] > array[1, 9], array[1, null] > array[1, 5]
select 1 = any('{1,2}'), 1 <> all('{2,null}'), 1 = any('{}'), null::int = all('{}'), 1 < all(array[2, 3]), 1 = any(null::int[])
select array_to_string(array[1, null, 2], ','), array_to_string(array['a', null], ',', '?'), array_to_string('{}'::int[], ',')
select string_to_array('a,,b', ','), string_to_array('', ','), string_to_array('ab', null), string_to_array('ab', ''), string_to_array('a,x', ',', 'x')
select (string_to_array(path, '/'))[2], count(*) from requests group by 1
select array[k], count(*) from l group by 1 order by 1
select k, array(select y from r where r.k = l.k order by y) from l
-- Functions that return sets
select * from generate_series(10, 1, -4)
select * from generate_series(1, 0)
select * from generate_series(1, null)
select * from generate_series(1::int8, 2) as g(n)
select * from generate_series(0, 1, 0.25)
select * from generate_series(timestamp '2024-01-31', '2024-04-30', '1 month')
NY select * from generate_series(date '2024-03-09', date '2024-03-11', interval '1 day')
NY select generate_series(timestamptz '2024-11-03 00:00', '2024-11-03 03:00', '1 hour')
select g.g, g * 2 from generate_series(1, 2) g
select * from generate_series(5, 6) with ordinality
select * from generate_series((select min(i) from t), (select max(i) from t))
select i, generate_series(1, i) from t
select generate_series(1, 2), generate_series(1, 3) * 10
select generate_series(1, count(*)) from t
select generate_series(1, 5) as g order by g desc limit 2
select i, g from t, generate_series(1, t.i) g
select i, g from t left join lateral generate_series(2, i) g on true
select unnest(array[1, null]), unnest(array['a'])
select * from unnest(array['a', 'b']) with ordinality as u(x, n)
select * from unnest(array[1, 2], array['a']) as u(x, y)
select * from unnest(null::int[])
select upper(unnest(string_to_array(n || ',x', ','))) from t
select part, n, count(*) from requests, unnest(string_to_array(path, '/')) with ordinality p(part, n) group by 1, 2
select generate_subscripts(array['a', 'b'], 1)
select * from string_to_table('a,b', ',')
