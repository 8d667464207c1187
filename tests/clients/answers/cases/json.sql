select '{"b": 1,  "a":[1, 2], "b":2}'::json, '{"b": 1,  "aa":[1,2], "b":2}'::jsonb
select '1.50'::jsonb, '1e2'::jsonb, '"\u00e9\n"'::jsonb, 'null'::jsonb, '12345678901234567890123'::jsonb, ' [ ] '::jsonb::text
select j -> 'a', j ->> 'a', j -> 'z', j -> 'n', j ->> 'n', j -> 's', j ->> 's' from (values ('{"a":{"x":1,  "b":2},"n":null,"s":"q\"é"}'::json)) v(j)
select j -> 'a', j ->> 'a', j -> 'z', j -> 'n', j ->> 'n', j -> 's', j ->> 's' from (values ('{"a":{"x":1,  "b":2},"n":null,"s":"q\"é"}'::jsonb)) v(j)
select j -> 0, j ->> -1, j -> 5, j -> '0', j -> 1 ->> 0 from (values ('[1.0, [true], "x"]'::jsonb)) v(j)
select j #> '{a,1}', j #>> '{a,1,b}', j #> '{}', j #>> array['a', 'x'] from (values ('{"a":[0,{"b":"c"}]}'::jsonb)) v(j)
select json_extract_path('{"a":{"b":1}}', 'a'), json_extract_path_text('{"a":{"b":1}}', 'a', 'b'), jsonb_extract_path_text('{"a":["x"]}', 'a', '0')
select ('{"a":{"b":[1,2]}}'::jsonb)['a']['b'][1]
select '{"a":1,"a":2}'::json ->> 'a', '"x"'::jsonb #>> '{}', '5'::jsonb -> 'a'
select '{"a":1}'::jsonb ->> 'a' || 'x', '{"a":1}'::jsonb ->> 'a' = '1', '{"a":"xy"}'::jsonb ->> 'a' like 'x%', '{}'::jsonb -> 'a' is null
select '{"a":1,"b":[1,2]}'::jsonb @> '{"b":[2]}', '[1,[2]]'::jsonb @> '[2]', '["a"]'::jsonb @> '"a"', '{"a":1.0}'::jsonb <@ '{"a":1,"b":2}'
select '{"a":null}'::jsonb ? 'a', '["a"]'::jsonb ? 'a', '{"a":1}'::jsonb ?| array['x', 'a'], '{"a":1}'::jsonb ?& '{a,x}'
select '{"a":1,"b":2}'::jsonb = '{"b":2,"a":1.0}', '1'::jsonb = '"1"'
? select j from (values ('10'::jsonb), ('9'), ('"a"'), ('true'), ('null'), ('{}'), ('[1]')) v(j) order by j
? select '{"a":1}'::jsonb || '{"a":2,"b":3}', '[1]'::jsonb || '2', '{"a":1,"b":2}'::jsonb - 'a', '[1,2]'::jsonb - 0, '{"a":{"b":1}}'::jsonb #- '{a,b}'
? select jsonb_set('{"a":{"b":1}}', '{a,c}', '2'), jsonb_strip_nulls('{"a":null,"b":[null]}')
select jsonb_pretty('{"a":[1,{"b":2}],"c":{}}')
select jsonb_typeof(j), json_typeof(j::json) from (values ('1'::jsonb), ('"a"'), ('null'), ('[]'), ('{}'), ('true'), (null)) v(j)
select json_array_length('[1,[2,3]]'), jsonb_array_length('[]')
select '1.5'::jsonb::numeric, '2'::jsonb::int, 'true'::jsonb::bool, ('{"a":1.5}'::jsonb -> 'a')::float8
NY select to_json(i), to_json(s), to_jsonb(d), to_json(f), to_json(ts), to_jsonb(ts::date), to_json(array[i, 2]) from t
select json_build_object('b', i, 'a', s), jsonb_build_object('b', i, 'a', s), json_build_array(i, s, true), jsonb_build_array() from t
select row_to_json(l), to_jsonb(l) from l
select json_agg(i order by i), jsonb_agg(s order by i), json_agg(i) filter (where false) from t
select json_object_agg(s, i order by s), jsonb_object_agg(s, d) from t where s is not null
select json_agg(q order by k) from (select k, y from r where k <> 2) q
select * from json_each('{"b":[1,  2],"a":"x"}')
select * from jsonb_each_text('{"b":[1,2],"a":"x","n":null}')
select * from jsonb_array_elements('[1,"a",null]')
select value, ordinality from json_array_elements_text('[1,"a",null]') with ordinality
select jsonb_object_keys('{"bb":1,"c":2}')
select e ->> 'a' from jsonb_array_elements('[{"a":1},{"a":2}]') e
? select * from jsonb_to_recordset('[{"a":1,"b":"x"},{"a":2}]') as x(a int, b text)
? select jsonb_path_query_first('{"a":[1,2]}', '$.a[1]'), jsonb_path_exists('{"a":1}', '$.b')
select doc::jsonb -> 'user' ->> 'name', sum((doc::json ->> 'n')::int) from requests group by 1 order by 1
select doc::jsonb -> 'tags', count(*) from requests group by 1
select tag, count(*) from requests, jsonb_array_elements_text(doc::jsonb -> 'tags') tag group by tag
select key, count(*) from events cross join lateral jsonb_each(doc::jsonb) group by key
select count(*) from events where (doc::jsonb #>> '{user,admin}')::bool and doc::jsonb ? 'n'
