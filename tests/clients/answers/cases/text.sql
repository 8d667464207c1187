select length('héllo🙂'), char_length('é'), octet_length('é'), bit_length('é'), length('')
select upper('straße é'), lower('ÉCOLE ΟΔΟΣ'), initcap('o''neil foo_bar 1st éa-b')
select 'a' || 1, 1.50 || 'a', 'a' || true, 'a' || date '2024-01-02', s || ts, s || f from t
select concat(i, s, f, d, ts), concat(null), concat_ws(',', i, s, true), concat_ws(null, 'a') from t
select substring('héllo' from 2 for 3), substring('hello' from 3), substring('hello' for 2), substring('hello', 2, 0), substr('hello', 9)
select substr('hello', -2), left('héllo', 2), right('héllo', -1), left('a', 0), right('ab', 9)
select position('l' in 'héllo'), strpos('abc', 'x'), strpos('abc', '')
select overlay('abcdef' placing 'XY' from 2 for 3), overlay('abc' placing 'é' from 2)
select trim('  a '), trim(E'\ta\n'), ltrim('xyax', 'yx'), rtrim('axy', 'yx'), btrim('éaé', 'é'), trim(leading from ' a '), trim(trailing 'x' from 'xax')
select lpad('é', 4, 'ab'), rpad('a', 3), lpad('hello', 2), lpad('a', -1), rpad('a', 3, '')
select replace('aaa', 'aa', 'b'), replace('abc', '', 'x'), translate('héllo', 'él', 'E')
select repeat('ab', 2), repeat('a', -1), reverse('aé🙂')
select split_part('a,b', ',', 3), split_part('a,b', '', 1), split_part('a::b', '::', 2), split_part('', ',', 1)
select ascii('é'), ascii(''), chr(65), chr(128578)
select md5('é'), sha256('a'), encode(sha256('a'), 'hex')
select encode('hi?', 'base64'), decode('aGk=', 'base64'), convert_from(decode('c3a9', 'hex'), 'UTF8'), convert_to('é', 'UTF8')
select format('%s is %s%%', s, i), format('%I %L %L', 'A b', 'it''s', null), format('%2$s %1$s', 'a', 'b'), format('%5s|%-5s|', 'a', 'b') from t
select quote_ident('abc'), quote_ident('select'), quote_ident('a"B'), quote_literal('a''b'), quote_literal(1), quote_nullable(null)
select starts_with('abc', 'ab'), starts_with('abc', ''), 'abc' ^@ 'b'
select 'a' < 'B', 'Z' < 'é', 'a' < 'a ', '' < ' ', '10' < '9'
select distinct name from users order by name
select min(name), max(name), count(distinct lower(name)) from users
-- LIKE
select 'abc' like 'a_c', 'é' like '_', 'abc' like 'ab', '' like '%', E'a\nb' like 'a_b', null like 'a'
select 'a%' like 'a\%', 'ab' like 'a\_', 'a%' like 'a!%' escape '!', 'a\b' like 'a\b' escape '', 'ab' like 'a\b'
select 'a.c' like 'a.c', 'abc' like 'a.c', '[a]' like '[a]', 'a+' like '_+'
select 'ÉCOLE' ilike 'éc%', 'straße' ilike 'STRASSE', 'a' not ilike 'A'
select 'abc' ~~ 'a%', 'abc' !~~ 'a%', 'abc' ~~* 'A%', 'abc' !~~* 'A%'
select s like any (array['a%', 'x%']), s not like all (array['a%', 'x%']), s ilike any (array['b']) from t
select count(*) from requests where path like '%' || user_id || '%'
select count(*) from events where message like '%100\%%' or message like '%\\%'
select 'abc' similar to '(a|b)%', 'abc' similar to 'a.c', 'aab' similar to 'a{2}[b-d]', 'a|' similar to 'a\|', 'ab' not similar to 'a|ab'
-- Regular expressions
select 'abc' ~ 'b', 'abc' ~* 'B', 'abc' !~ '^b', 'É' !~* 'é', '' ~ ''
select 'a1 ' ~ '^\w\d\s$', 'é' ~ '\w', 'é' ~ '[[:alpha:]]', '٣' ~ '\d', 'a]' ~ '[]]', '-' ~ '[\w-]'
select 'foo bar' ~ '\ybar\y', 'foobar' ~ '\mbar', 'foo bar' ~ 'foo\M'
select E'a\nb' ~ '^b', E'a\n' ~ 'a$', 'ABC' ~ '(?i)abc', 'a{' ~ 'a{'
select path ~ any (array['^/api', 'js$']), count(*) from requests group by 1
select substring('id=42&x=1' from 'id=(\d+)'), substring('abc' from 'x'), substring('abc' from '(x)?b'), substring('abc', 'b.')
select regexp_replace('a1b22', '\d+', '#'), regexp_replace('a1b22', '\d+', '#', 'g'), regexp_replace('aA', 'a', '-', 'gi')
select regexp_replace('ab', '(a)(b)', '\2\1x'), regexp_replace('ab', 'a', '[\&]'), regexp_replace('ab', '(a)', '$1'), regexp_replace('ab', 'a', '\\')
select regexp_replace('abc', '', '-', 'g'), regexp_replace('abc', 'b*', '-', 'g'), regexp_replace(null, 'a', 'b')
select regexp_replace('<a><b>', '<.*?>', ''), regexp_replace('abcd', 'ab|abc', '')
select regexp_match('k=v', '(\w)=(\w)'), regexp_match('a', 'b'), regexp_match('ab', '(x)?(b)'), (regexp_match('a12', '\d+'))[1]
select regexp_matches('a1b2', '([a-z])(\d)', 'g')
select s, regexp_matches(s, '[a-z]') from t
select regexp_split_to_array('a, b,c', ',\s*'), regexp_split_to_array('abc', '')
select regexp_split_to_table('a  b c', '\s+')
select regexp_like('Abc', 'a', 'i'), regexp_count('a1b22', '\d'), regexp_substr('a1b22', '\d+', 1, 2), regexp_instr('éb1', '\d')
select regexp_replace(path, '/\d+', '/:id', 'g') as route, count(*) from requests group by route order by route
