-- The types that Npgsql 4 loads on connecting. It knows an array by its receive function.
-- rows: typname ~ _?(bool|int[248]|float[48]|numeric|text|varchar|name|char|oid(vector)?|date|time(stamp(tz)?)?)|void
/*** Types ***/
SELECT ns.nspname, a.typname, a.oid, a.typrelid, a.typbasetype,
    CASE WHEN pg_proc.proname='array_recv' THEN 'a' ELSE a.typtype END AS type,
    CASE WHEN pg_proc.proname='array_recv' THEN a.typelem WHEN a.typtype='r' THEN rngsubtype ELSE 0 END AS elemoid,
    CASE WHEN pg_proc.proname IN ('array_recv','oidvectorrecv') THEN 3 WHEN a.typtype='r' THEN 2 ELSE 0 END AS ord
FROM pg_type AS a
JOIN pg_namespace AS ns ON (ns.oid = a.typnamespace)
JOIN pg_proc ON pg_proc.oid = a.typreceive
LEFT OUTER JOIN pg_class AS cls ON (cls.oid = a.typrelid)
LEFT OUTER JOIN pg_type AS b ON (b.oid = a.typelem)
LEFT OUTER JOIN pg_range ON (pg_range.rngtypid = a.oid)
WHERE a.typtype IN ('b', 'r', 'e', 'd') OR (a.typtype = 'c' AND cls.relkind='c')
    OR (a.typtype = 'p' AND a.typname IN ('record', 'void')) ORDER BY ord;

-- The types that later versions of Npgsql load, with each array's element.
-- rows: typname ~ _?(bool|int[248]|float[48]|numeric|text|bytea|timestamptz|interval|jsonb?|uuid)|void
SELECT ns.nspname, t.oid, t.typname, t.typtype, t.typnotnull, t.elemtypoid
FROM (SELECT typ.*, CASE WHEN elemproc.proname='array_recv' THEN 'a' ELSE elemtyp.typtype END AS elemtyptype
    FROM (SELECT typ.oid, typnamespace, typname, typnotnull, relkind,
            CASE WHEN proc.proname='array_recv' THEN 'a' ELSE typ.typtype END AS typtype,
            CASE WHEN proc.proname='array_recv' THEN typ.typelem WHEN typ.typtype='r' THEN rngsubtype
                WHEN typ.typtype='m' THEN (SELECT rngtypid FROM pg_range WHERE rngmultitypid = typ.oid)
                WHEN typ.typtype='d' THEN typ.typbasetype END AS elemtypoid
        FROM pg_type AS typ
        LEFT JOIN pg_class AS cls ON (cls.oid = typ.typrelid)
        LEFT JOIN pg_proc AS proc ON proc.oid = typ.typreceive
        LEFT JOIN pg_range ON (pg_range.rngtypid = typ.oid)) AS typ
    LEFT JOIN pg_type AS elemtyp ON elemtyp.oid = elemtypoid
    LEFT JOIN pg_proc AS elemproc ON elemproc.oid = elemtyp.typreceive) AS t
JOIN pg_namespace AS ns ON (ns.oid = typnamespace)
WHERE typtype IN ('b', 'r', 'm', 'e', 'd') OR (typtype = 'c' AND relkind='c') OR (typtype = 'p' AND typname = 'void')
    OR (typtype = 'a' AND elemtyptype IN ('b', 'r', 'm', 'e', 'd')) ORDER BY CASE WHEN typtype = 'a' THEN 5 ELSE 0 END;

-- The fields of composite types.
-- expect: []
SELECT typ.oid, att.attname, att.atttypid FROM pg_type AS typ
JOIN pg_class AS cls ON (cls.oid = typ.typrelid)
JOIN pg_attribute AS att ON (att.attrelid = typ.typrelid)
WHERE (typ.typtype = 'c' AND cls.relkind='c') AND attnum > 0 AND NOT attisdropped
ORDER BY typ.oid, att.attnum;

-- The labels of enums.
-- expect: []
SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON pg_type.oid=enumtypid
ORDER BY oid, enumsortorder;

-- The encoding. Npgsql resets a connection each time it leaves the pool.
-- format: binary
DISCARD ALL;
select character_set_name from INFORMATION_SCHEMA.character_sets;

-- The navigator's tables.
-- format: binary
-- rows: table_schema ~ public|audit
select TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE from INFORMATION_SCHEMA.tables
where TABLE_SCHEMA not in ('information_schema', 'pg_catalog')
ORDER BY TABLE_SCHEMA, TABLE_NAME;

-- A table's columns.
-- format: binary
select COLUMN_NAME, ORDINAL_POSITION, IS_NULLABLE,
    case when (data_type like '%unsigned%') then DATA_TYPE || ' unsigned' else DATA_TYPE end as DATA_TYPE
from INFORMATION_SCHEMA.columns where TABLE_SCHEMA = 'public' and TABLE_NAME = 'requests'
ORDER BY TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION;

-- A table's relationships.
-- expect: []
select pkcol.COLUMN_NAME as PK_COLUMN_NAME, fkcol.TABLE_NAME AS FK_TABLE_NAME, fkcol.ORDINAL_POSITION as ORDINAL,
    fkcon.CONSTRAINT_SCHEMA || '_' || fkcol.TABLE_NAME || '_' || 'requests' || '_' || fkcon.CONSTRAINT_NAME as FK_NAME
from (select distinct constraint_catalog, constraint_schema, unique_constraint_schema, constraint_name,
    unique_constraint_name from INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS) fkcon
inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE fkcol
    on fkcon.CONSTRAINT_SCHEMA = fkcol.CONSTRAINT_SCHEMA and fkcon.CONSTRAINT_NAME = fkcol.CONSTRAINT_NAME
inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE pkcol
    on fkcon.UNIQUE_CONSTRAINT_SCHEMA = pkcol.CONSTRAINT_SCHEMA and fkcon.UNIQUE_CONSTRAINT_NAME = pkcol.CONSTRAINT_NAME
where pkcol.TABLE_SCHEMA = 'public' and pkcol.TABLE_NAME = 'requests'
ORDER BY FK_NAME, fkcol.ORDINAL_POSITION;

-- A table's keys.
-- expect: []
select i.CONSTRAINT_SCHEMA || '_' || i.CONSTRAINT_NAME as INDEX_NAME, ii.COLUMN_NAME, ii.ORDINAL_POSITION,
    case when i.CONSTRAINT_TYPE = 'PRIMARY KEY' then 'Y' else 'N' end as PRIMARY_KEY
from INFORMATION_SCHEMA.table_constraints i inner join INFORMATION_SCHEMA.key_column_usage ii
    on i.CONSTRAINT_SCHEMA = ii.CONSTRAINT_SCHEMA and i.CONSTRAINT_NAME = ii.CONSTRAINT_NAME
where i.TABLE_SCHEMA = 'public' and i.TABLE_NAME = 'requests' and i.CONSTRAINT_TYPE in ('PRIMARY KEY', 'UNIQUE')
ORDER BY i.CONSTRAINT_SCHEMA || '_' || i.CONSTRAINT_NAME, ii.ORDINAL_POSITION;

-- A table's size, before an import.
-- ignore: total_bytes
SELECT PG_TOTAL_RELATION_SIZE(C.OID) AS TOTAL_BYTES FROM PG_CLASS C JOIN PG_NAMESPACE N ON (N.OID = C.RELNAMESPACE)
WHERE N.NSPNAME = 'public' AND C.RELNAME = 'requests';

-- The preview of a table.
-- format: binary
select "$Table"."ts" as "ts", "$Table"."host" as "host", "$Table"."status" as "status", "$Table"."bytes" as "bytes",
    "$Table"."seconds" as "seconds", "$Table"."cached" as "cached", "$Table"."cost" as "cost", "$Table"."dt" as "dt"
from "public"."requests" "$Table" limit 1000;

-- A bar chart in DirectQuery mode.
-- format: binary
select "_"."host", "_"."a0", "_"."a1"
from (select "rows"."host" as "host", sum(cast("rows"."bytes" as decimal)) as "a0", count(1) as "a1"
    from (select "_"."host", "_"."bytes" from "public"."requests" "_"
        where "_"."ts" >= timestamp '2026-03-01 00:00:00' and "_"."status" in (200, 304)) "rows"
    group by "host") "_"
where not "_"."a0" is null or not "_"."a1" is null limit 1000001;

-- A card with a distinct count, in which a blank is one more value.
-- format: binary
select count(distinct("rows"."bytes")) + max(case when "rows"."bytes" is null then 1 else 0 end) as "a0"
from "public"."requests" "rows";

-- A slicer's values.
-- format: binary
select "_"."path" from (select "path" from "public"."requests" "rows" group by "path") "_"
ORDER BY "_"."path" limit 501;
