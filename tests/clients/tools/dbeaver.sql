-- The active schema and user, on connecting.
SELECT current_schema(),session_user;

-- The default search path.
SELECT reset_val FROM pg_settings WHERE name = 'search_path';

-- How strings are quoted.
-- bind: SELECT 'standard_conforming_strings'::varchar
-- columns: name, setting, unit, vartype, boot_val
select * from pg_catalog.pg_settings where name=$1;

-- The database's properties.
-- bind: SELECT 'logmill'::varchar
-- columns: datname, datdba, encoding, datistemplate, datallowconn, datconnlimit, dattablespace, datctype
SELECT db.oid,db.* FROM pg_catalog.pg_database db WHERE datname=$1;

-- Keywords to highlight, through pgjdbc's getSQLKeywords.
-- ignore: string_agg
select string_agg(word, ',') from pg_catalog.pg_get_keywords() where word <> ALL ('{a,abs,absolute}'::text[]);

-- A probe for a catalog table.
-- expect: []
SELECT * FROM pg_catalog.pg_enum WHERE 1<>1 LIMIT 1;

-- The navigator's schemas.
-- rows: nspname ~ audit
-- columns: nspname, nspowner, description
SELECT n.oid,n.*,d.description FROM pg_catalog.pg_namespace n
LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid=n.oid AND d.objsubid=0 AND d.classoid='pg_namespace'::regclass
ORDER BY nspname;

-- The cache of data types.
-- rows: typname ~ _?(bool|int[248]|float[48]|numeric|text|varchar|name|date|timestamp(tz)?|interval|jsonb?|uuid)
-- columns: oid, typname, typlen, typtype, typcategory, typelem, typarray, typinput, typalign, relkind, base_type_name
SELECT t.oid,t.*,c.relkind,format_type(nullif(t.typbasetype, 0), t.typtypmod) as base_type_name, d.description
FROM pg_catalog.pg_type t
LEFT OUTER JOIN pg_catalog.pg_type et ON et.oid=t.typelem
LEFT OUTER JOIN pg_catalog.pg_class c ON c.oid=t.typrelid
LEFT OUTER JOIN pg_catalog.pg_description d ON t.oid=d.objoid
WHERE t.typname IS NOT NULL AND (c.relkind IS NULL OR c.relkind = 'c')
    AND (et.typcategory IS NULL OR et.typcategory <> 'C');

-- A schema's tables and views.
-- bind: SELECT 2200::int8
-- columns: relname, relkind, relowner, relnatts, relpersistence, relispartition, description, partition_expr, key
SELECT c.oid,c.*,d.description,pg_catalog.pg_get_expr(c.relpartbound, c.oid) as partition_expr,
    pg_catalog.pg_get_partkeydef(c.oid) as key
FROM pg_catalog.pg_class c
LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid=c.oid AND d.objsubid=0 AND d.classoid='pg_class'::regclass
WHERE c.relnamespace=$1 AND c.relkind not in ('i','I','c');

-- The sizes beside the tables.
-- bind: SELECT 2200::int8
-- ignore: oid, total_rel_size, rel_size
select c.oid,pg_catalog.pg_total_relation_size(c.oid) as total_rel_size,pg_catalog.pg_relation_size(c.oid) as rel_size
FROM pg_class c WHERE c.relnamespace=$1;

-- A table's columns. logmill has no system columns.
-- bind: SELECT 'requests'::regclass::oid::int8
-- rows: attnum ~ \d+
-- columns: relname, attname, attnum, atttypid, atttypmod, attnotnull, attcollation, def_value, description, objid
SELECT c.relname,a.*,pg_catalog.pg_get_expr(ad.adbin, ad.adrelid, true) as def_value,dsc.description,dep.objid
FROM pg_catalog.pg_attribute a
INNER JOIN pg_catalog.pg_class c ON (a.attrelid=c.oid)
LEFT OUTER JOIN pg_catalog.pg_attrdef ad ON (a.attrelid=ad.adrelid AND a.attnum = ad.adnum)
LEFT OUTER JOIN pg_catalog.pg_description dsc ON (c.oid=dsc.objoid AND a.attnum = dsc.objsubid)
LEFT OUTER JOIN pg_depend dep
    on dep.refobjid = a.attrelid AND dep.deptype = 'i' and dep.refobjsubid = a.attnum and dep.classid = dep.refclassid
WHERE NOT a.attisdropped AND c.relkind not in ('i','I','c') AND c.oid=$1
ORDER BY a.attnum;

-- A table's constraints.
-- bind: SELECT 'requests'::regclass::oid::int8
-- columns: oid, conname, contype, conkey, tabrelname, refnamespace, source
-- expect: []
SELECT c.oid,c.*,t.relname as tabrelname,rt.relnamespace as refnamespace,
    case when c.contype='c' then "substring"(pg_get_constraintdef(c.oid), 7) else null end source
FROM pg_catalog.pg_constraint c
INNER JOIN pg_catalog.pg_class t ON t.oid=c.conrelid
LEFT OUTER JOIN pg_catalog.pg_class rt ON rt.oid=c.confrelid
WHERE c.conrelid=$1
ORDER BY c.oid;

-- A table's indexes.
-- bind: SELECT 'requests'::regclass::oid::int8
-- columns: indexrelid, indisunique, indclass, keys, relname, predicate, size, scans
-- expect: []
SELECT i.*,i.indkey as keys,c.relname,pg_catalog.pg_get_expr(i.indpred, i.indrelid) as predicate,
    pg_catalog.pg_relation_size(i.indexrelid) as size,pg_catalog.pg_stat_get_numscans(i.indexrelid) as scans
FROM pg_catalog.pg_index i INNER JOIN pg_catalog.pg_class c ON c.oid=i.indexrelid WHERE i.indrelid=$1
ORDER BY c.relname;

-- A table's parents.
-- bind: SELECT 'requests'::regclass::oid::int8
-- expect: []
SELECT i.*,c.relnamespace FROM pg_catalog.pg_inherits i,pg_catalog.pg_class c WHERE i.inhrelid=$1 AND c.oid=i.inhparent
ORDER BY i.inhseqno;

-- A table's triggers.
-- bind: SELECT 'requests'::regclass::oid::int8
-- columns: oid, tgname, tgtype, func_schema_id
-- expect: []
SELECT x.oid,x.*,p.pronamespace as func_schema_id FROM pg_catalog.pg_trigger x
LEFT OUTER JOIN pg_catalog.pg_proc p ON p.oid=x.tgfoid WHERE x.tgrelid = $1 AND NOT x.tgisinternal;

-- A view's rules.
-- bind: SELECT 'failures'::regclass::oid::int8
-- columns: oid, rulename, ev_type, definition
-- expect: []
SELECT r.oid,r.*, pg_get_ruledef(r.oid) AS definition FROM pg_rewrite r
WHERE r.ev_class=$1 AND r.rulename <> '_RETURN'::name;

-- A table's policies.
-- expect: []
select * from pg_catalog.pg_policies where schemaname='public' and tablename='requests';

-- A view's source, which each server lays out in its own way.
-- bind: SELECT 'failures'::regclass::oid::int8
-- rows: pg_get_viewdef ~ (?is).*select.*from.*requests.*
-- ignore: pg_get_viewdef
SELECT pg_catalog.pg_get_viewdef($1, true);

-- A schema's functions.
-- bind: SELECT 2200::int8
-- columns: poid, proname, prokind, proargtypes, proargmodes, description
-- expect: []
SELECT p.oid as poid,p.*,d.description FROM pg_catalog.pg_proc p
LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid=p.oid WHERE p.pronamespace=$1
ORDER BY p.proname;

-- The roles, to name a table's owner.
-- rows: rolname ~ admin
SELECT a.oid,a.*,pd.description FROM pg_catalog.pg_roles a left join pg_catalog.pg_shdescription pd on a.oid = pd.objoid
ORDER BY a.rolname;

-- The tablespaces.
-- rows: spcname ~ pg_default
-- columns: oid, spcname, spcowner, loc
SELECT t.oid,t.*,pg_tablespace_location(t.oid) loc FROM pg_catalog.pg_tablespace t
ORDER BY t.oid;

-- The collations.
-- rows: collname ~ default|C|POSIX
-- columns: oid, collname, collnamespace, collprovider, collencoding
SELECT c.oid,c.* FROM pg_catalog.pg_collation c
ORDER BY c.oid;

-- The Permissions tab.
-- bind: SELECT 'logmill'::varchar, 'public'::varchar, 'requests'::varchar
-- rows: privilege_type ~ SELECT|INSERT|DELETE|TRUNCATE
SELECT * FROM information_schema.table_privileges WHERE table_catalog=$1 AND table_schema=$2 AND table_name=$3;

-- The session manager.
-- rows: application_name ~ DBeaver - Main
-- columns: datname, usename, application_name, state, backend_type
SET application_name = 'DBeaver - Main';
SELECT sa.* FROM pg_catalog.pg_stat_activity sa;

-- The data grid, filtered and sorted, after choosing a schema.
SET search_path = audit,"$user",public;
SELECT x.* FROM "Deploys" x WHERE host LIKE 'web%'
ORDER BY x."Release Name" DESC;

-- The grid's grouping panel.
SELECT status, COUNT(*) FROM (SELECT r.* FROM public.requests AS r) z_q GROUP BY status
ORDER BY status;
