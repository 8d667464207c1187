-- The version, which the data source's settings page detects.
-- expect: [["1600"]]
SELECT current_setting('server_version_num')::int/100 as version;

-- Whether TimescaleDB is installed.
-- expect: []
SELECT extversion FROM pg_extension WHERE extname = 'timescaledb';

-- The query builder's table list. A table outside the search path gets its schema's name, and comes later.
-- rows: table ~ (?!system\.).*
SELECT CASE WHEN quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
        FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                array_upper(string_to_array(current_setting('search_path'), ','), 1)) as i,
            string_to_array(current_setting('search_path'), ',') s)
    THEN quote_ident(table_name) ELSE quote_ident(table_schema) || '.' || quote_ident(table_name) END AS "table"
FROM information_schema.tables
WHERE quote_ident(table_schema) NOT IN ('information_schema', 'pg_catalog', '_timescaledb_internal')
ORDER BY CASE WHEN quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
        FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                array_upper(string_to_array(current_setting('search_path'), ','), 1)) as i,
            string_to_array(current_setting('search_path'), ',') s)
    THEN 0 ELSE 1 END, 1;

-- The columns of a table on the search path.
SELECT quote_ident(column_name) AS "column", data_type AS "type" FROM information_schema.columns
WHERE CASE WHEN array_length(parse_ident('requests'), 1) = 2
    THEN quote_ident(table_schema) = (parse_ident('requests'))[1]
        AND quote_ident(table_name) = (parse_ident('requests'))[2]
    ELSE quote_ident(table_name) = 'requests' AND quote_ident(table_schema) IN (
        SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
        FROM generate_series(array_lower(string_to_array(current_setting('search_path'), ','), 1),
                array_upper(string_to_array(current_setting('search_path'), ','), 1)) as i,
            string_to_array(current_setting('search_path'), ',') s) END;

-- A time series for each host, from $__timeGroupAlias and $__timeFilter.
SELECT floor(extract(epoch from ts)/21600)*21600 AS "time", host AS metric, count(*), avg(seconds), sum(bytes)
FROM requests WHERE ts BETWEEN '2026-03-01T04:12:30.517Z' AND '2026-03-09T04:12:30.517Z' GROUP BY 1, 2
ORDER BY 1, 2;

-- Buckets under a second, in a panel that is zoomed in.
SELECT floor(extract(epoch from ts)/0.2)*0.2 AS "time", max(seconds) AS "slowest"
FROM requests WHERE ts BETWEEN '2026-02-27T00:00:00Z' AND '2026-02-27T12:00:00Z' GROUP BY 1
ORDER BY 1;

-- Raw points, from $__timeEpoch, $__timeFrom and $__timeTo.
SELECT extract(epoch from ts) as "time", seconds FROM requests
WHERE ts >= '2026-03-02T00:00:00Z' AND ts <= '2026-03-03T00:00:00Z'
ORDER BY 1;

-- An error rate and a percentile, filtered by a variable with several values.
SELECT floor(extract(epoch from ts)/86400)*86400 AS "time",
    100.0 * count(*) FILTER (WHERE status >= 500) / count(*) AS errors,
    percentile_cont(0.75) WITHIN GROUP (ORDER BY seconds) AS p75
FROM requests WHERE host IN ('web-0','web-2') GROUP BY 1
ORDER BY 1;

-- A dashboard variable's choices.
SELECT DISTINCT host AS __text, host AS __value FROM requests
ORDER BY 1;

-- A table panel, as the query builder writes it.
SELECT ts, host, status FROM failures
ORDER BY ts DESC LIMIT 50;

-- Annotations on a graph.
SELECT extract(epoch from ts) AS time, "Release Name" as text, concat_ws(', ', host, dt) as tags FROM audit."Deploys"
WHERE ts BETWEEN '2026-03-01T00:00:00Z' AND '2026-03-09T00:00:00Z';
