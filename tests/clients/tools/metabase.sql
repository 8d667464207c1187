-- The connection test.
SELECT 1;

-- The database's time zone.
show timezone;

-- The schemas to sync, through pgjdbc's getSchemas.
-- rows: table_schem ~ public|audit|pg_catalog|information_schema
SELECT nspname AS TABLE_SCHEM, NULL AS TABLE_CATALOG FROM pg_catalog.pg_namespace
WHERE nspname <> 'pg_toast' AND (nspname !~ '^pg_temp_' OR nspname = (pg_catalog.current_schemas(true))[1])
ORDER BY TABLE_SCHEM;

-- The tables to sync, with comments and row estimates.
-- bind: SELECT 'public'::varchar, 'audit'::varchar
-- ignore: estimated_row_count
SELECT "n"."nspname" AS "schema", "c"."relname" AS "name",
    CASE "c"."relkind" WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE NULL END
        AS "type",
    "d"."description" AS "description", NULLIF("stat"."n_live_tup", 0) AS "estimated_row_count"
FROM "pg_catalog"."pg_class" AS "c"
INNER JOIN "pg_catalog"."pg_namespace" AS "n" ON "c"."relnamespace" = "n"."oid"
LEFT JOIN "pg_catalog"."pg_description" AS "d"
    ON ("c"."oid" = "d"."objoid") AND ("d"."objsubid" = 0) AND ("d"."classoid" = 'pg_class'::regclass)
LEFT JOIN "pg_stat_user_tables" AS "stat" ON "n"."nspname" = "stat"."schemaname" AND "c"."relname" = "stat"."relname"
WHERE "n"."nspname" !~ '^pg_' AND c.relkind in ('r', 'p', 'v', 'f', 'm') AND "n"."nspname" IN ($1, $2)
ORDER BY "type" ASC, "schema" ASC, "name" ASC;

-- What the role may do with each table.
-- rows: schema ~ public|audit
with rights as (
    select NULL as role, t.schemaname as schema, t.objectname as table,
        pg_catalog.has_any_column_privilege(current_user,
            '"' || replace(t.schemaname, '"', '""') || '"."' || replace(t.objectname, '"', '""') || '"', 'select')
            as select,
        pg_catalog.has_any_column_privilege(current_user, '"' || t.schemaname || '"."' || t.objectname || '"', 'update')
            as update,
        pg_catalog.has_table_privilege(current_user, '"' || t.schemaname || '"."' || t.objectname || '"', 'delete')
            as delete
    from (select schemaname, tablename as objectname from pg_catalog.pg_tables
        union select schemaname, viewname as objectname from pg_catalog.pg_views
        union select schemaname, matviewname as objectname from pg_catalog.pg_matviews) t
    where t.schemaname !~ '^pg_' and t.schemaname <> 'information_schema'
        and pg_catalog.has_schema_privilege(current_user, t.schemaname, 'usage'))
select t.* from rights t;

-- Whether a table can be read.
-- expect: []
SELECT TRUE AS "_" FROM "audit"."Deploys" WHERE 1 <> 1 LIMIT 0;

-- The enum types.
-- expect: []
SELECT nspname, typname FROM pg_type t JOIN pg_namespace n ON n.oid = t.typnamespace
WHERE t.oid IN (SELECT DISTINCT enumtypid FROM pg_enum e);

-- The fields to sync. The second branch finds those of materialized views.
-- bind: SELECT 'public'::varchar, 'audit'::varchar
SELECT c.column_name AS "name",
    CASE WHEN c.udt_schema IN ('public', 'pg_catalog') THEN FORMAT('%s', c.udt_name)
        ELSE FORMAT('"%s"."%s"', c.udt_schema, c.udt_name) END AS "database-type",
    c.ordinal_position - 1 AS "database-position", c.table_schema AS "table-schema", c.table_name AS "table-name",
    pk.column_name IS NOT NULL AS "pk?",
    COL_DESCRIPTION(CAST(CAST(FORMAT('%I.%I', CAST(c.table_schema AS TEXT), CAST(c.table_name AS TEXT)) AS REGCLASS)
        AS OID), c.ordinal_position) AS "field-comment",
    (column_default IS NULL OR LOWER(column_default) = 'null') AND is_nullable = 'NO' AS "database-required",
    column_default AS "database-default",
    (column_default IS NOT NULL AND column_default LIKE '%nextval(%') OR is_identity <> 'NO'
        AS "database-is-auto-increment",
    is_generated = 'ALWAYS' AS "database-is-generated"
FROM information_schema.columns AS c
LEFT JOIN (SELECT tc.table_schema, tc.table_name, kc.column_name FROM information_schema.table_constraints AS tc
    INNER JOIN information_schema.key_column_usage AS kc
        ON tc.constraint_name = kc.constraint_name AND tc.table_schema = kc.table_schema
    WHERE tc.constraint_type = 'PRIMARY KEY') AS pk
    ON c.table_schema = pk.table_schema AND c.table_name = pk.table_name AND c.column_name = pk.column_name
WHERE c.table_schema !~ '^information_schema|catalog_history|pg_' AND c.table_schema IN ($1, $2)
UNION ALL
SELECT pa.attname, FORMAT('%s', pt.typname), pa.attnum - 1, pn.nspname, pc.relname, FALSE,
    COL_DESCRIPTION(pc.oid, pa.attnum), FALSE, NULL, FALSE, FALSE
FROM pg_catalog.pg_class AS pc
INNER JOIN pg_catalog.pg_namespace AS pn ON pn.oid = pc.relnamespace
INNER JOIN pg_catalog.pg_attribute AS pa ON pa.attrelid = pc.oid
INNER JOIN pg_catalog.pg_type AS pt ON pt.oid = pa.atttypid
WHERE pc.relkind = 'm' AND pa.attnum >= 1
ORDER BY "table-schema" ASC, "table-name" ASC, "database-position" ASC;

-- The foreign keys.
-- expect: []
SELECT fk_table.relname AS "fk-table-name", fk_column.attname AS "fk-column-name", pk_column.attname AS "pk-column-name"
FROM pg_constraint AS c
INNER JOIN pg_class AS fk_table ON c.conrelid = fk_table.oid
INNER JOIN pg_attribute AS fk_column ON c.conrelid = fk_column.attrelid
INNER JOIN pg_attribute AS pk_column ON c.confrelid = pk_column.attrelid
WHERE c.contype = 'f'::char AND fk_column.attnum = ANY(c.conkey) AND pk_column.attnum = ANY(c.confkey);

-- The first column of each index.
-- expect: []
SELECT tmp."table-name", TRIM(BOTH '"' FROM PG_CATALOG.PG_GET_INDEXDEF(tmp.ci_oid, tmp.pos, FALSE)) AS "field-name"
FROM (SELECT ct.relname AS "table-name", ci.oid AS ci_oid, (INFORMATION_SCHEMA._PG_EXPANDARRAY(i.indkey)).n AS pos
    FROM pg_catalog.pg_class AS ct
    INNER JOIN pg_catalog.pg_namespace AS n ON ct.relnamespace = n.oid
    INNER JOIN pg_catalog.pg_index AS i ON ct.oid = i.indrelid
    INNER JOIN pg_catalog.pg_class AS ci ON ci.oid = i.indexrelid
    WHERE PG_CATALOG.PG_GET_EXPR(i.indpred, i.indrelid) IS NULL AND n.nspname !~ '^information_schema|pg_') AS tmp
WHERE tmp.pos = 1;

-- A sample of rows, to fingerprint the fields.
SELECT "source"."substring1" AS "substring1", "source"."bytes" AS "bytes", "source"."ts" AS "ts"
FROM (SELECT "public"."requests"."bytes" AS "bytes", "public"."requests"."ts" AS "ts",
    SUBSTRING("public"."requests"."path", 1, 1234) AS "substring1" FROM "public"."requests") AS "source" LIMIT 10000;

-- A filter's list of values.
SELECT "public"."requests"."host" AS "host" FROM "public"."requests" GROUP BY "public"."requests"."host"
ORDER BY "public"."requests"."host" ASC LIMIT 1000;

-- A count by day in the report time zone, across a change of the clocks.
SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED;
SET SESSION TIMEZONE TO 'America/New_York';
BEGIN READ ONLY;
SELECT DATE_TRUNC('day', "public"."requests"."ts") AS "ts", CAST("public"."requests"."ts" AS date) AS "day",
    COUNT(*) AS "count"
FROM "public"."requests"
GROUP BY DATE_TRUNC('day', "public"."requests"."ts"), CAST("public"."requests"."ts" AS date)
ORDER BY DATE_TRUNC('day', "public"."requests"."ts") ASC;
ROLLBACK;

-- Weeks that start on Sunday, within a range of dates.
-- bind: SELECT '2026-03-01 00:00:00-05'::timestamptz, '2026-03-12 00:00:00-04'::timestamptz
SELECT (DATE_TRUNC('week', ("ts" + INTERVAL '1 day')) + INTERVAL '-1 day') AS "ts", SUM("cost") AS "sum",
    AVG("bytes") AS "avg", count(distinct "path") AS "count"
FROM "public"."requests" WHERE ("ts" >= $1) AND ("ts" < $2)
GROUP BY (DATE_TRUNC('week', ("ts" + INTERVAL '1 day')) + INTERVAL '-1 day')
ORDER BY (DATE_TRUNC('week', ("ts" + INTERVAL '1 day')) + INTERVAL '-1 day') ASC;

-- A share of rows by weekday and hour, in the last hundred years.
SELECT (CAST(extract(dow from "ts") AS integer) + 1) AS "day", CAST(extract(hour from "ts") AS integer) AS "hour",
    CAST(SUM(CASE WHEN "cached" = TRUE THEN 1 ELSE 0.0 END) AS DOUBLE PRECISION)
        / NULLIF(CAST(COUNT(*) AS DOUBLE PRECISION), 0.0) AS "share"
FROM "public"."requests" WHERE "ts" >= DATE_TRUNC('year', (NOW() + INTERVAL '-100 year')) GROUP BY 1, 2
ORDER BY 1 ASC, 2 ASC;

-- A histogram of the rows whose path contains some text.
-- bind: SELECT '%page/1%'::varchar
SELECT (FLOOR(("seconds" / 0.25)) * 0.25) AS "seconds", COUNT(*) AS "count" FROM "public"."requests"
WHERE LOWER("path") LIKE $1 GROUP BY (FLOOR(("seconds" / 0.25)) * 0.25)
ORDER BY (FLOOR(("seconds" / 0.25)) * 0.25) ASC;

-- A running total over a nested question.
SELECT "source"."dt" AS "dt", SUM(COUNT(*)) OVER (ORDER BY "source"."dt" ASC ROWS UNBOUNDED PRECEDING) AS "count"
FROM (SELECT CAST(DATE_TRUNC('week', "dt") AS date) AS "dt" FROM "public"."requests") AS "source" GROUP BY "source"."dt"
ORDER BY "source"."dt" ASC;

-- A field unfolded from JSON.
-- bind: SELECT 'user'::varchar, 'id'::varchar
SELECT ("detail"::jsonb #>> (array[$1, $2]::text[]))::decimal AS "detail → user → id", COUNT(*) AS "count"
FROM "public"."requests" GROUP BY "detail → user → id"
ORDER BY "detail → user → id" ASC;

-- A join of two tables.
SELECT "Deploys"."Release Name" AS "Deploys__Release Name", MAX("public"."requests"."seconds") AS "max"
FROM "public"."requests" LEFT JOIN "audit"."Deploys" AS "Deploys" ON "public"."requests"."host" = "Deploys"."host"
GROUP BY "Deploys"."Release Name"
ORDER BY "Deploys"."Release Name" ASC;
