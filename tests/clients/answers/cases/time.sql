-- Arithmetic
select date '2024-01-31' + interval '1 month', date '2024-02-29' + interval '1 year', date '2024-03-31' - interval '1 month'
select date '2024-03-01' - 1, 1 + date '2024-02-28', date '2024-01-01' + interval '12 hours', date '2024-01-01' + time '03:00'
select time '23:00' + interval '2 hours', time '01:00' - time '03:30'
select timestamp '2024-01-01' - timestamp '2024-03-02 01:00:00.5', ts - date '2024-01-01', ts - '2024-01-01' from t
select ts + '1 day', interval '1 hour' + ts, ts - i * interval '1 day', ts + (n || ' minutes')::interval from t
NY select timestamptz '2024-03-09 12:00' + interval '1 day', timestamptz '2024-03-09 12:00' + interval '24 hours'
NY select timestamptz '2024-03-09 02:30' + interval '1 day', timestamptz '2024-11-02 01:30' + interval '1 day'
NY select timestamptz '2024-03-11' - timestamptz '2024-03-10', timestamptz '2024-11-04' - timestamptz '2024-11-03'
BERLIN select timestamptz '2024-02-29 02:30' + interval '1 month 2 days 1 hour'
select age(timestamp '2024-03-01', timestamp '2023-01-31 12:00'), age(date '2020-01-01', date '2024-02-29')
NY select age(timestamptz '2024-03-11', timestamptz '2024-03-09 12:00')
? select (date '2024-01-01', date '2024-01-05') overlaps (date '2024-01-05', date '2024-01-09')
-- Zones
NY select timestamptz '2024-11-03 01:30', timestamptz '2024-11-03 05:30Z', timestamptz '2024-11-03 06:30Z'
BERLIN select timestamptz '2024-03-31 02:30', timestamptz '2024-10-27 02:30'
HOWE select timestamptz '2024-04-07 01:45', timestamptz '2024-10-06 02:15'
HAVANA select date '2024-03-10'::timestamptz, date '2024-11-03'::timestamptz, date_trunc('day', timestamptz '2024-03-10 12:00')
NY select timestamptz '1880-01-01 12:00Z', timestamptz '1974-01-15 12:00Z', timestamptz '2050-07-01 12:00Z'
NY select ts at time zone 'UTC', ts at time zone 'UTC' at time zone 'Asia/Tokyo', timezone('Europe/Berlin', ts) from t
select ts at time zone 'EST', ts at time zone 'utc', ts at time zone 'america/new_york', ts at time zone 'UTC+3', ts at time zone 'Etc/GMT-2' from t
select ts at time zone interval '05:30', ts at time zone '-08' from t
select ts at time zone z from t, (values ('Asia/Tokyo'), ('UTC'), (null)) v(z)
NY select date '2024-01-02' at time zone 'UTC', '2024-01-02 03:00' at time zone 'UTC'
NY select timestamp '2024-01-01 22:04:05' = ts, date '2024-01-02' > ts from t
KOLKATA select current_setting('TimeZone'), current_date = now()::date, localtimestamp = now()::timestamp
select now() = current_timestamp, now() = transaction_timestamp(), 'today'::date = current_date, 'yesterday'::date < now()
select now(), current_date, localtimestamp, localtime, clock_timestamp(), statement_timestamp() where false
select count(*) from requests where ts > now() - interval '100 years' and ts < current_date
-- Truncation and fields
select u, date_trunc(u, timestamp '2024-08-15 13:14:15.678912') from unnest(array['milliseconds', 'second', 'minute', 'hour', 'day', 'week', 'month', 'quarter', 'year', 'decade', 'century']) u
KOLKATA select date_trunc('hour', ts), date_trunc('DAY', ts), date_trunc('days', ts), date_trunc('day', ts, 'America/New_York') from t
NY select date_trunc('hour', timestamptz '2024-11-03 05:30Z'), date_trunc('hour', timestamptz '2024-11-03 06:30Z'), date_trunc('day', timestamptz '2024-11-03 23:00')
NY select date_trunc('week', date '2024-03-10'), date_trunc('hour', interval '1 day 02:30')
select date_trunc('second', timestamp '1969-12-31 23:59:59.5'), timestamp '1969-12-31 23:59:59.5'::date
NY select date_bin('1 day', ts, '2024-01-01'), date_bin('7 minutes', ts::timestamp, timestamp '2030-01-01') from t
select extract(year from ts), extract(quarter from ts), extract(doy from ts), extract(minute from ts), extract(epoch from ts) from t
select extract(milliseconds from x), extract(microseconds from x), extract(second from x), extract(epoch from x) from (values (timestamp '2024-01-02 03:04:05.678912')) v(x)
select extract(isoyear from x), extract(week from x), extract(century from x), extract(decade from x), extract(epoch from x) from (values (date '2021-01-03'), (date '2000-12-31')) v(x)
KOLKATA select extract(timezone from ts), extract(timezone_hour from ts), extract(timezone_minute from ts), extract('hour' from ts) from t
NY select date_part('hour', ts), date_part('dow', ts), date_part('epoch', ts), date_part('epoch', ts::timestamp), date_part('hour', ts::date) from t
select extract(hour from time '13:14:15'), extract(epoch from time '00:01:01.5')
NY select make_date(2024, 2, 29), make_time(1, 2, 3.5), make_timestamp(2024, 1, 2, 3, 4, 5.5), make_timestamptz(2024, 7, 2, 3, 4, 5), make_timestamptz(2024, 1, 2, 3, 4, 5, 'UTC')
NY select to_timestamp(0), to_timestamp(1700000000.123456), to_timestamp(-1.5), to_timestamp(1700000000123 / 1000.0)
select isfinite(ts), date(ts) from t
-- Intervals
select interval '1 year 2 months 3 days 04:05:06.7', interval '1.5 days', interval '1.5 months', interval '2 weeks', interval '100 hours'
select interval '1d 2h', interval '10s', interval '500ms', interval '1 min', interval '1y', interval '1 mon', interval '90', interval '0'
select interval '1 day ago', interval '-1 day +2 hours', interval '-1 month 1 day', interval '1 day -00:00:01', interval '1-2'
select interval 'P1Y2M3DT4H5M6S', interval 'PT15M', interval '@ 1 hour'
select interval '3' day, interval '90' minute, interval '1' year, interval '1.5' second
select interval '1 month' / 2, interval '1 day' * 1.5, 0.5 * interval '1 hour', interval '1 hour' / 7, -interval '1 day 1 hour'
select interval '1 day' - interval '1 hour', interval '23 hours' + interval '2 hours', interval '1 month' = interval '30 days'
select justify_hours(interval '50 hours'), justify_days(interval '65 days'), justify_interval(interval '1 month -1 hour')
select extract(epoch from x), extract(year from x), extract(month from x), extract(day from x), extract(hour from x), extract(second from x) from (values (interval '14 months 3 days 30:00:01.5')) v(x)
select make_interval(0, 1, 0, 2), make_interval(days => 3, mins => 90), make_interval(secs => f) from t
select x from (values (interval '1 month'), ('29 days'), ('25 hours'), ('1 day'), ('31 days')) v(x) order by x
select sum(x), avg(x), min(x), max(x) from (values (interval '1 day'), ('30 hours'), ('1 min'), (null)) v(x)
select count(distinct x) from (values (interval '1 day'), ('24 hours')) v(x)
select max(ts) - min(ts), avg(acked - ts) from events
-- Formats
select to_char(ts, 'YYYY-MM-DD HH24:MI:SS.US'), to_char(ts, 'YY/MM/DD HH12:MI am'), to_char(ts, 'HH PM MS') from t
select to_char(ts, 'Day|DAY|dy|Month|MON|mon'), to_char(ts, 'FMDay, FMMonth FMDD'), to_char(ts, 'DDth FMDDTH') from t
select to_char(date '2021-01-03', 'IYYY-IW-ID D DDD WW W Q CC J')
NY select to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SSOF'), to_char(ts, 'TZ TZH:TZM'), to_char(ts, '"Q"Q yyyy') from t
select to_char(interval '27 hours 5 minutes', 'HH24:MI:SS'), to_char(ts, ''), to_char(ts, null) from t
NY select to_timestamp('2024-03-10 02:30', 'YYYY-MM-DD HH24:MI'), to_timestamp('01/02/24 03:04 PM', 'MM/DD/YY HH12:MI AM')
select to_timestamp('10/Mar/2024:13:55:36 -0700', 'DD/Mon/YYYY:HH24:MI:SS TZHTZM'), to_timestamp('2024-01-02T03:04:05.5', 'YYYY-MM-DD"T"HH24:MI:SS.MS')
select to_date('20240102', 'YYYYMMDD'), to_date('2024', 'YYYY'), to_date('5 march 2024', 'DD Month YYYY'), to_date('2024-060', 'YYYY-DDD'), to_date('2024/1/2', 'YYYY-MM-DD')
-- Dashboards
NY select ts::date, count(*) from requests group by 1 order by 1
HAVANA select date_trunc('day', ts), count(*) from requests where ts::date between '2024-03-09' and '2024-11-03' group by 1 order by 1
BERLIN select id from requests where date_trunc('day', ts) = '2024-03-31'
HOWE select id from requests where ts >= date '2024-04-07' and ts < date '2024-04-07' + 1
NY select id from events where ts::timestamptz >= '2024-03-10 07:00Z' and ts < '2024-03-11'
select floor(extract(epoch from ts) / 3600) * 3600 as "time", count(*) from requests where ts between '2024-03-10T00:00:00Z' and '2024-03-11T00:00:00.5Z' group by 1 order by 1
NY select cast(date_trunc('week', ts + interval '1 day') as date) + interval '-1 day' as week, count(*) from requests group by 1 order by 1
NY select g, count(id) from generate_series(timestamptz '2024-03-09', '2024-03-12', '1 day') g left join requests on date_trunc('day', ts) = g group by g order by g
