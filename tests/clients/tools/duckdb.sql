-- The version, and whether the server is Amazon's, on ATTACH.
-- rows: version ~ PostgreSQL \d+\.\d+.*
-- ignore: version
SELECT version(), (SELECT COUNT(*) FROM pg_settings WHERE name LIKE 'rds%');

-- The schemas.
-- rows: nspname ~ pg_catalog|public|audit
-- ignore: oid
BEGIN TRANSACTION ISOLATION LEVEL REPEATABLE READ;
SELECT oid, nspname FROM pg_namespace
ORDER BY oid;
COMMIT;

-- Every table's columns and keys. A table with pages would be scanned by ctid.
-- rows: relname ~ requests|failures|Deploys
-- columns: relname, relpages, attname, type_name, type_modifier, attnum, notnull, constraint_id, constraint_key
SELECT pg_namespace.oid AS namespace_id, relname, relpages, attname, pg_type.typname type_name, atttypmod type_modifier,
    pg_attribute.attndims ndim, attnum, pg_attribute.attnotnull AS notnull, NULL constraint_id, NULL constraint_type,
    NULL constraint_key
FROM pg_class
JOIN pg_namespace ON relnamespace = pg_namespace.oid
JOIN pg_attribute ON pg_class.oid=pg_attribute.attrelid
JOIN pg_type ON atttypid=pg_type.oid
WHERE attnum > 0 AND relkind IN ('r', 'v', 'm', 'f', 'p')
UNION ALL
SELECT pg_namespace.oid, relname, NULL, NULL, NULL, NULL, NULL, NULL, NULL, pg_constraint.oid, contype, conkey
FROM pg_class
JOIN pg_namespace ON relnamespace = pg_namespace.oid
JOIN pg_constraint ON (pg_class.oid=pg_constraint.conrelid)
WHERE relkind IN ('r', 'v', 'm', 'f', 'p') AND contype IN ('p', 'u')
ORDER BY namespace_id, relname, attnum, constraint_id;

-- The enums.
-- expect: []
SELECT n.oid, enumtypid, typname, enumlabel FROM pg_enum e
JOIN pg_type t ON e.enumtypid = t.oid JOIN pg_namespace AS n ON (typnamespace=n.oid)
ORDER BY n.oid, enumtypid, enumsortorder;

-- The composite types.
-- expect: []
SELECT n.oid, t.typrelid AS id, t.typname as type, pg_attribute.attname, sub_type.typname FROM pg_type t
JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace
JOIN pg_class ON pg_class.oid = t.typrelid
JOIN pg_attribute ON attrelid=t.typrelid
JOIN pg_type sub_type ON (pg_attribute.atttypid=sub_type.oid)
WHERE pg_class.relkind = 'c' AND t.typtype='c'
ORDER BY n.oid, t.oid, attrelid, attnum;

-- A schema's indexes.
-- expect: []
SELECT pg_namespace.oid, tablename, indexname FROM pg_indexes JOIN pg_namespace ON (schemaname=nspname)
WHERE pg_namespace.nspname='public'
ORDER BY pg_namespace.oid;

-- A scan of a whole table.
BEGIN TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;
COPY (SELECT "ts", "host", "status", "bytes", "seconds", "cached", "cost", "detail", "dt" FROM "public"."requests" )
    TO STDOUT (FORMAT "binary");
COMMIT;

-- A scan with filters pushed down.
COPY (SELECT "ts", "path" FROM "public"."requests"
    WHERE ("ts" >= '2026-03-02 00:00:00+00' AND "ts" IS NOT NULL) AND "status" IN ('404', '503') AND "host" = 'web-1')
    TO STDOUT (FORMAT "binary");

-- A scan for count(*), which needs no column.
COPY (SELECT NULL FROM "public"."failures" ) TO STDOUT (FORMAT "binary");

-- The scan behind postgres_query.
COPY (SELECT "host", "total" FROM (SELECT host, sum(bytes) AS total FROM requests GROUP BY host) AS __unnamed_subquery )
    TO STDOUT (FORMAT "binary");
