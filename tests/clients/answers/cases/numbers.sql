select 7 / 2, -7 / 2, 7 / -2, 7 % -2, -7 % 2, mod(-7, 2), div(7.5, 2)
select 2 + 3 * 4, -2 ^ 2, 2 ^ 3 ^ 2, 2 * 3 ^ 2, - -1, 1 - -1
select 2147483647::int8 + 1, (-2147483648) % -1, 32767::int2 + 1
select 5 & 3, 5 | 3, 5 # 3, ~5, 1 << 4, -16 >> 2, 1::int8 << 40, 1 | 2 + 4
select 1.10 + 2.205, 1.10 - 2, 1.10 * 2.200, 10.5 % 3, -10.5 % 3
select 10 / 4.0, 1 / 8.0, 100000 / 3.0, 0.001 / 7, 2 / 3.000
select d / 3, d / i, i / d, d / 0.07 from t
select b + 1.0, b * 2.0, b::numeric * 1000, b / 2.0 from t
select 99999999999999999999 + 1, 12345678901234567890.123 * 1000
select 9223372036854775807::numeric * 9223372036854775807
select 0.00000000000000000001 * 0.1, 1e30 + 0.5
select round(2.5), round(-2.5), round(2.5::float8), round(3.5::float8), round(5), round(5::int8)
select round(1234.567, 2), round(1234.5, 3), round(1234.567, -2), round(5, 2), round(0.004, 2)
select round(d, i), trunc(d, i) from t
select trunc(-2.7), trunc(2.789, 2), trunc(2.7::float8), trunc(1299, -2), trunc(5)
select ceil(-0.5), ceiling(1.01), floor(-1.01), ceil(-0.5::float8), floor(5), floor(d), ceil(f) from t
select abs(-5), abs(-5::int8), abs(-1.50), abs(-1.5::float8), abs((-5)::int2)
select sign(-5), sign(0.00), sign(-2.5::float8), sign(d) from t
select sqrt(16), sqrt(f), cbrt(27) from t
select sqrt(2.0), sqrt(d) from t
select power(2, 10), power(2, 0.5::float8), power(f, 2), 10 ^ i from t
select power(1.5, 2), 2.0 ^ 3
select exp(1), ln(10), log(1000), log10(f), ln(f) from t
select ln(2.0), log(100.0), log(2, 8), exp(1.0)
select pi(), degrees(pi()), radians(180), sin(1), cos(1), tan(1), atan2(1, 2), asin(0.5), acos(0.5), atan(1)
select gcd(12, 18), lcm(4, 6), gcd(0, 0), gcd(-4::int8, 6)
select width_bucket(5.35, 0, 10, 5), width_bucket(-1, 0, 10, 5), width_bucket(10, 0, 10, 5), width_bucket(f, 0, 3, 3) from t
select scale(1.500), trim_scale(1.500), min_scale(1.500)
select 0.1::float8 + 0.2, 1e308::float8 * 1, 1 / 3::float8, 1::float4 / 3::float4, 5e-324::float8
select 'inf'::float8 - 'inf', 'inf'::float8 * 0, 1 / 'inf'::float8, 'nan'::float8 > 'inf', -(0::float8)
select x from (values ('nan'::float8), ('inf'), (1), ('-inf'), (null)) v(x) order by x
select count(distinct x), max(x), min(x + 0) from (values ('nan'::float8), ('nan'), (0), ('-0')) v(x)
select 9007199254740993 = 9007199254740992::float8, 9007199254740993 = 9007199254740992.0, 0.1::float4 = 0.1, 1.0 = 1.00
select i from t where i < 1.5 or i > 99999999999
select i from t where d = 10.550 or d < 0.011
select i from t where b > 9223372036854775806.5
select case when i <> 1 then 10 / (i - 1) end, 1 / nullif(i - 1, 0) from t
select null::int / 0, coalesce(i, 1, 1 / (i - i)) from t
select round(100.0 * count(*) filter (where status >= 500) / count(*), 2) from requests
select round(avg(seconds)::numeric, 3), round(sum(cost) / 1024, 1), count(*)::float8 / 7 from requests
select random() between 0 and 1, random() <> random()
select to_char(1234567.891, '9,999,999.99'), to_char(-12.5, '999.99'), to_char(7, '000'), to_char(0.5, '9.99')
select to_char(1234.5, 'FM999,999.00'), to_char(12.30, 'FM990.99'), to_char(12345, '99'), to_char(f, 'FM90.0%') from t
select to_number('1,234.50', '9,999.99'), to_hex(255), to_hex(-1), to_hex(b) from t
select pg_size_pretty(1023::int8), pg_size_pretty(10240::int8), pg_size_pretty(123456789012)
