-- PostgreSQL 16's pg_catalog: its columns, in its order. The `base` tables hold only what the current role may see.
-- pg_node_tree, inet, pg_lsn and anyarray are text here, and aclitem[] is text[].

CREATE VIEW pg_catalog.pg_database WITH (oid = 1262) AS
    SELECT 16384::oid AS oid, current_database() AS datname, 10::oid AS datdba, 6 AS encoding,
        'c'::"char" AS datlocprovider, false AS datistemplate, true AS datallowconn, -1 AS datconnlimit,
        '0'::xid AS datfrozenxid, '0'::xid AS datminmxid, 1663::oid AS dattablespace, 'C'::text AS datcollate,
        'C.UTF-8'::text AS datctype, NULL::text AS daticulocale, NULL::text AS daticurules,
        NULL::text AS datcollversion, NULL::text[] AS datacl;

CREATE VIEW pg_catalog.pg_namespace WITH (oid = 2615) AS
    SELECT oid, name AS nspname, owner AS nspowner, acl AS nspacl FROM base.schemas;

-- Relations have no row types. relpages is 0, or DuckDB splits its scans by ctid.
CREATE VIEW pg_catalog.pg_class WITH (oid = 1259) AS
    SELECT oid, name AS relname, schema AS relnamespace, 0::oid AS reltype, 0::oid AS reloftype, owner AS relowner,
        CASE kind WHEN 'r' THEN 2 ELSE 0 END::oid AS relam, CASE kind WHEN 'r' THEN oid ELSE 0::oid END AS relfilenode,
        0::oid AS reltablespace, 0 AS relpages, coalesce(CASE kind WHEN 'r' THEN "rows" END, -1)::float4 AS reltuples,
        0 AS relallvisible, 0::oid AS reltoastrelid, false AS relhasindex, false AS relisshared,
        'p'::"char" AS relpersistence, kind AS relkind, "columns" AS relnatts, 0::int2 AS relchecks,
        kind = 'v' AS relhasrules, false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity,
        false AS relforcerowsecurity, true AS relispopulated,
        CASE kind WHEN 'r' THEN 'd' ELSE 'n' END::"char" AS relreplident, false AS relispartition, 0::oid AS relrewrite,
        '0'::xid AS relfrozenxid, '0'::xid AS relminmxid, acl AS relacl, NULL::text[] AS reloptions,
        NULL::text AS relpartbound
    FROM base.relations;

-- `s` has a row for each type that is not an array, with the OIDs of its functions. An array reads its element's row.
CREATE VIEW pg_catalog.pg_type WITH (oid = 1247) AS
    SELECT t.oid, t.name AS typname, 11::oid AS typnamespace, 10::oid AS typowner, t.length AS typlen,
        t.length IN (1, 2, 4, 8) AS typbyval,
        CASE WHEN t.category IN ('P', 'X') THEN 'p' ELSE 'b' END::"char" AS typtype, t.category AS typcategory,
        t.name IN ('bool', 'text', 'oid', 'float8', 'timestamptz', 'interval') AS typispreferred, true AS typisdefined,
        ','::"char" AS typdelim, 0::oid AS typrelid,
        CASE WHEN t.category = 'A' THEN 6179 WHEN t.name = 'name' THEN 6180 WHEN t.name = 'jsonb' THEN 6098 ELSE 0
        END::regproc AS typsubscript,
        CASE t.name WHEN 'name' THEN 18::oid WHEN 'int2vector' THEN 21::oid WHEN 'oidvector' THEN 26::oid ELSE t.element
        END AS typelem,
        t.array_type AS typarray,
        CASE WHEN e.oid IS NULL THEN s.reader ELSE 750 END::regproc AS typinput,
        CASE WHEN e.oid IS NULL THEN s.writer ELSE 751 END::regproc AS typoutput,
        CASE WHEN e.oid IS NULL THEN s.receiver ELSE 2400 END::regproc AS typreceive,
        CASE WHEN e.oid IS NULL THEN s.sender ELSE 2401 END::regproc AS typsend,
        s.modin::regproc AS typmodin, s.modout::regproc AS typmodout,
        CASE WHEN e.oid IS NULL THEN 0 ELSE 3816 END::regproc AS typanalyze,
        CASE WHEN e.oid IS NULL OR s.align = 'd' THEN s.align ELSE 'i' END::"char" AS typalign,
        CASE WHEN e.oid IS NULL THEN s.store ELSE 'x' END::"char" AS typstorage,
        false AS typnotnull, 0::oid AS typbasetype, -1 AS typtypmod, 0 AS typndims,
        CASE WHEN s.name = 'name' THEN 950 WHEN s.name IN ('text', 'varchar', 'bpchar') THEN 100 ELSE 0
        END::oid AS typcollation,
        NULL::text AS typdefaultbin, NULL::text AS typdefault, NULL::text[] AS typacl
    FROM base.types t
    LEFT JOIN base.types e ON e.array_type = t.oid
    LEFT JOIN (VALUES
        ('bool', 'c', 'p', 1242, 1243, 2436, 2437, 0, 0), ('int2', 's', 'p', 38, 39, 2404, 2405, 0, 0),
        ('int4', 'i', 'p', 42, 43, 2406, 2407, 0, 0), ('int8', 'd', 'p', 460, 461, 2408, 2409, 0, 0),
        ('float4', 'i', 'p', 200, 201, 2424, 2425, 0, 0), ('float8', 'd', 'p', 214, 215, 2426, 2427, 0, 0),
        ('numeric', 'i', 'm', 1701, 1702, 2460, 2461, 2917, 2918), ('text', 'i', 'x', 46, 47, 2414, 2415, 0, 0),
        ('varchar', 'i', 'x', 1046, 1047, 2432, 2433, 2915, 2916),
        ('bpchar', 'i', 'x', 1044, 1045, 2430, 2431, 2913, 2914), ('name', 'c', 'p', 34, 35, 2422, 2423, 0, 0),
        ('char', 'c', 'p', 1245, 33, 2434, 2435, 0, 0), ('bytea', 'i', 'x', 1244, 31, 2412, 2413, 0, 0),
        ('date', 'i', 'p', 1084, 1085, 2468, 2469, 0, 0), ('time', 'd', 'p', 1143, 1144, 2470, 2471, 2909, 2910),
        ('timestamp', 'd', 'p', 1312, 1313, 2474, 2475, 2905, 2906),
        ('timestamptz', 'd', 'p', 1150, 1151, 2476, 2477, 2907, 2908),
        ('interval', 'd', 'p', 1160, 1161, 2478, 2479, 2903, 2904), ('json', 'i', 'x', 321, 322, 323, 324, 0, 0),
        ('jsonb', 'i', 'x', 3806, 3804, 3805, 3803, 0, 0), ('uuid', 'c', 'p', 2952, 2953, 2961, 2962, 0, 0),
        ('oid', 'i', 'p', 1798, 1799, 2418, 2419, 0, 0), ('xid', 'i', 'p', 50, 51, 2440, 2441, 0, 0),
        ('regclass', 'i', 'p', 2218, 2219, 2452, 2453, 0, 0), ('regtype', 'i', 'p', 2220, 2221, 2454, 2455, 0, 0),
        ('regproc', 'i', 'p', 44, 45, 2444, 2445, 0, 0), ('regnamespace', 'i', 'p', 4084, 4085, 4087, 4088, 0, 0),
        ('regrole', 'i', 'p', 4098, 4092, 4094, 4095, 0, 0), ('int2vector', 'i', 'p', 40, 41, 2410, 2411, 0, 0),
        ('oidvector', 'i', 'p', 54, 55, 2420, 2421, 0, 0), ('void', 'i', 'p', 2298, 2299, 3120, 3121, 0, 0),
        ('unknown', 'c', 'p', 109, 110, 2416, 2417, 0, 0)
    ) AS s (name, align, store, reader, writer, receiver, sender, modin, modout)
        ON s.name = coalesce(e.name, t.name)::text;

-- There are no system columns.
CREATE VIEW pg_catalog.pg_attribute WITH (oid = 1249) AS
    SELECT c.relation AS attrelid, c.name AS attname, c.type AS atttypid, t.typlen AS attlen, c.number AS attnum,
        -1 AS attcacheoff, c.modifier AS atttypmod,
        CASE WHEN t.typcategory = 'A' AND r.kind = 'r' THEN 1 ELSE 0 END::int2 AS attndims, t.typbyval AS attbyval,
        t.typalign AS attalign, t.typstorage AS attstorage, ''::"char" AS attcompression, false AS attnotnull,
        false AS atthasdef, false AS atthasmissing, ''::"char" AS attidentity, ''::"char" AS attgenerated,
        false AS attisdropped, true AS attislocal, 0::int2 AS attinhcount, (-1)::int2 AS attstattarget,
        t.typcollation AS attcollation, NULL::text[] AS attacl, NULL::text[] AS attoptions,
        NULL::text[] AS attfdwoptions, NULL::text AS attmissingval
    FROM base.columns c JOIN base.relations r ON r.oid = c.relation JOIN pg_catalog.pg_type t ON t.oid = c.type;

-- The engine's functions, then those that pg_type and pg_am name: Npgsql and pgjdbc tell arrays by them.
CREATE VIEW pg_catalog.pg_default_acl WITH (oid = 826) AS
    SELECT NULL::oid AS oid, creator AS defaclrole, schema AS defaclnamespace, 'r'::"char" AS defaclobjtype,
        acl AS defaclacl
    FROM base.default_grants;

CREATE VIEW pg_catalog.pg_proc WITH (oid = 1255) AS
    SELECT oid, name AS proname, 11::oid AS pronamespace, 10::oid AS proowner, 12::oid AS prolang, 1::float4 AS procost,
        CASE WHEN returns_set THEN 1000 ELSE 0 END::float4 AS prorows, 0::oid AS provariadic, 0::regproc AS prosupport,
        kind AS prokind, false AS prosecdef, false AS proleakproof, false AS proisstrict, returns_set AS proretset,
        'v'::"char" AS provolatile, 'u'::"char" AS proparallel, cardinality(arguments::oid[])::int2 AS pronargs,
        0::int2 AS pronargdefaults, result AS prorettype, arguments AS proargtypes, NULL::oid[] AS proallargtypes,
        NULL::"char"[] AS proargmodes, NULL::text[] AS proargnames, NULL::text AS proargdefaults,
        NULL::oid[] AS protrftypes, name::text AS prosrc, NULL::text AS probin, NULL::text AS prosqlbody,
        NULL::text[] AS proconfig, NULL::text[] AS proacl
    FROM (
        SELECT oid, name, kind, result, arguments, returns_set FROM base.functions
        UNION ALL
        SELECT CASE f.suffix WHEN 'in' THEN typinput WHEN 'out' THEN typoutput WHEN 'recv' THEN typreceive
                WHEN 'send' THEN typsend WHEN 'typmodin' THEN typmodin ELSE typmodout END::oid,
            (typname::text || CASE WHEN f.suffix NOT LIKE 'typmod%'
                AND typname ~ '^(date|time|interval|numeric|json|uuid|void)' THEN '_' ELSE '' END || f.suffix)::name,
            'f'::"char", coalesce(f.result::oid, t.oid),
            CASE WHEN f.result IS NULL AND typmodin::oid <> 0::oid THEN f.argument || ' 26 23'
                ELSE coalesce(f.argument, t.oid::text) END::oidvector,
            false
        FROM pg_catalog.pg_type t
        CROSS JOIN (VALUES ('in', NULL, '2275'), ('out', 2275, NULL), ('recv', NULL, '2281'), ('send', 17, NULL),
            ('typmodin', 23, '1263'), ('typmodout', 2275, '23')) AS f (suffix, result, argument)
        WHERE typinput::oid <> 750::oid AND (typmodin::oid <> 0::oid OR f.suffix NOT LIKE 'typmod%')
        UNION ALL
        SELECT oid::oid, name::name, 'f'::"char", result::oid, arguments::oidvector, false
        FROM (VALUES (750, 'array_in', 2277, '2275 26 23'), (751, 'array_out', 2275, '2277'),
            (2400, 'array_recv', 2277, '2281 26 23'), (2401, 'array_send', 17, '2277'),
            (3816, 'array_typanalyze', 16, '2281'), (6179, 'array_subscript_handler', 2281, '2281'),
            (6180, 'raw_array_subscript_handler', 2281, '2281'), (6098, 'jsonb_subscript_handler', 2281, '2281'),
            (3, 'heap_tableam_handler', 269, '2281')) AS f (oid, name, result, arguments)
    ) AS f;

CREATE VIEW pg_catalog.pg_description WITH (oid = 2609) AS
    SELECT oid AS objoid, 1259::oid AS classoid, 0 AS objsubid, comment AS description
    FROM base.relations WHERE comment IS NOT NULL
    UNION ALL SELECT relation, 1259::oid, number::int4, comment FROM base.columns WHERE comment IS NOT NULL
    UNION ALL SELECT oid, 2615::oid, 0, comment FROM base.schemas WHERE comment IS NOT NULL;

CREATE VIEW pg_catalog.pg_shdescription WITH (oid = 2396) AS
    SELECT oid AS objoid, 1260::oid AS classoid, comment AS description FROM base.roles WHERE comment IS NOT NULL;

CREATE VIEW pg_catalog.pg_am WITH (oid = 2601) AS
    SELECT 2::oid AS oid, 'heap'::name AS amname, 3::regproc AS amhandler, 't'::"char" AS amtype;

CREATE VIEW pg_catalog.pg_tablespace WITH (oid = 1213) AS
    SELECT 1663::oid AS oid, 'pg_default'::name AS spcname, 10::oid AS spcowner, NULL::text[] AS spcacl,
        NULL::text[] AS spcoptions;

CREATE VIEW pg_catalog.pg_language WITH (oid = 2612) AS
    SELECT 12::oid AS oid, 'internal'::name AS lanname, 10::oid AS lanowner, false AS lanispl, false AS lanpltrusted,
        0::oid AS lanplcallfoid, 0::oid AS laninline, 0::oid AS lanvalidator, NULL::text[] AS lanacl;

CREATE VIEW pg_catalog.pg_collation WITH (oid = 3456) AS
    SELECT oid::oid AS oid, name::name AS collname, 11::oid AS collnamespace, 10::oid AS collowner,
        provider::"char" AS collprovider, true AS collisdeterministic, -1 AS collencoding, locale AS collcollate,
        locale AS collctype, NULL::text AS colliculocale, NULL::text AS collicurules, NULL::text AS collversion
    FROM (VALUES (100, 'default', 'd', NULL), (950, 'C', 'c', 'C'), (951, 'POSIX', 'c', 'POSIX'))
        AS c (oid, name, provider, locale);

CREATE VIEW pg_catalog.pg_tables WITH (oid = 12033) AS
    SELECT s.name AS schemaname, r.name AS tablename, pg_get_userbyid(r.owner) AS tableowner, NULL::name AS tablespace,
        false AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
    FROM base.relations r JOIN base.schemas s ON s.oid = r.schema WHERE r.kind = 'r';

CREATE VIEW pg_catalog.pg_views WITH (oid = 12028) AS
    SELECT s.name AS schemaname, r.name AS viewname, pg_get_userbyid(r.owner) AS viewowner, r.definition
    FROM base.relations r JOIN base.schemas s ON s.oid = r.schema WHERE r.kind = 'v';

-- As in PostgreSQL, the first role has every attribute. No view shows a password or its verifier.
CREATE VIEW pg_catalog.pg_roles WITH (oid = 12000) AS
    SELECT name AS rolname, superuser AS rolsuper, true AS rolinherit, create_role AS rolcreaterole,
        oid = 10::oid AS rolcreatedb, login AS rolcanlogin, oid = 10::oid AS rolreplication,
        connection_limit AS rolconnlimit, '********'::text AS rolpassword, NULL::timestamptz AS rolvaliduntil,
        oid = 10::oid AS rolbypassrls, CASE WHEN cardinality(settings) > 0 THEN settings END AS rolconfig, oid
    FROM base.roles;

CREATE VIEW pg_catalog.pg_authid WITH (oid = 1260) AS
    SELECT oid, rolname, rolsuper, rolinherit, rolcreaterole, rolcreatedb, rolcanlogin, rolreplication, rolbypassrls,
        rolconnlimit, NULL::text AS rolpassword, rolvaliduntil
    FROM pg_catalog.pg_roles;

CREATE VIEW pg_catalog.pg_user WITH (oid = 12014) AS
    SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper,
        rolreplication AS userepl, rolbypassrls AS usebypassrls, rolpassword AS passwd, rolvaliduntil AS valuntil,
        rolconfig AS useconfig
    FROM pg_catalog.pg_roles WHERE rolcanlogin;

CREATE VIEW pg_catalog.pg_shadow WITH (oid = 12005) AS
    SELECT usename, usesysid, usecreatedb, usesuper, userepl, usebypassrls, NULL::text AS passwd, valuntil, useconfig
    FROM pg_catalog.pg_user;

CREATE VIEW pg_catalog.pg_auth_members WITH (oid = 1261) AS
    SELECT NULL::oid AS oid, role AS roleid, member, 10::oid AS grantor, false AS admin_option, true AS inherit_option,
        true AS set_option
    FROM base.members;

CREATE VIEW pg_catalog.pg_db_role_setting WITH (oid = 2964) AS
    SELECT 0::oid AS setdatabase, oid AS setrole, settings AS setconfig FROM base.roles WHERE cardinality(settings) > 0;

CREATE VIEW pg_catalog.pg_settings WITH (oid = 12104) AS
    SELECT name, setting, unit, NULL::text AS category, description AS short_desc, NULL::text AS extra_desc, context,
        kind AS vartype, CASE WHEN setting = boot_value THEN 'default' ELSE 'session' END AS source,
        NULL::text AS min_val, NULL::text AS max_val, NULL::text[] AS enumvals, boot_value AS boot_val,
        boot_value AS reset_val, NULL::text AS sourcefile, NULL::int4 AS sourceline, false AS pending_restart
    FROM base.settings;

CREATE VIEW pg_catalog.pg_timezone_names WITH (oid = 12126) AS
    SELECT name, abbreviation AS abbrev, utc_offset, is_dst FROM base.time_zones;

CREATE VIEW pg_catalog.pg_stat_activity WITH (oid = 12222) AS
    SELECT 16384::oid AS datid, current_database() AS datname, pid, NULL::int4 AS leader_pid, role AS usesysid,
        role_name AS usename, application_name, client_addr, NULL::text AS client_hostname, client_port, backend_start,
        xact_start, query_start, state_change, wait_event_type, wait_event, state, NULL::xid AS backend_xid,
        NULL::xid AS backend_xmin, NULL::int8 AS query_id, query, 'client backend'::text AS backend_type
    FROM base.activity;

CREATE VIEW pg_catalog.pg_stat_ssl WITH (oid = 12249) AS
    SELECT pid, ssl, NULL::text AS version, NULL::text AS cipher, NULL::int4 AS bits, NULL::text AS client_dn,
        NULL::numeric AS client_serial, NULL::text AS issuer_dn
    FROM base.activity;

-- Metabase reads n_live_tup. What is not counted is NULL.
CREATE VIEW pg_catalog.pg_stat_user_tables WITH (oid = 12161) AS
    SELECT r.oid AS relid, s.name AS schemaname, r.name AS relname, NULL::int8 AS seq_scan,
        NULL::timestamptz AS last_seq_scan, NULL::int8 AS seq_tup_read, NULL::int8 AS idx_scan,
        NULL::timestamptz AS last_idx_scan, NULL::int8 AS idx_tup_fetch, NULL::int8 AS n_tup_ins,
        NULL::int8 AS n_tup_upd, NULL::int8 AS n_tup_del, NULL::int8 AS n_tup_hot_upd, NULL::int8 AS n_tup_newpage_upd,
        r."rows" AS n_live_tup, NULL::int8 AS n_dead_tup, NULL::int8 AS n_mod_since_analyze,
        NULL::int8 AS n_ins_since_vacuum, NULL::timestamptz AS last_vacuum, NULL::timestamptz AS last_autovacuum,
        NULL::timestamptz AS last_analyze, NULL::timestamptz AS last_autoanalyze, NULL::int8 AS vacuum_count,
        NULL::int8 AS autovacuum_count, NULL::int8 AS analyze_count, NULL::int8 AS autoanalyze_count
    FROM base.relations r JOIN base.schemas s ON s.oid = r.schema
    WHERE r.kind = 'r' AND s.name NOT IN ('pg_catalog', 'information_schema');

-- Kinds of object that logmill does not have. Clients join to these tables, which are always empty.
CREATE TABLE pg_catalog.pg_attrdef WITH (oid = 2604) (oid oid, adrelid oid, adnum int2, adbin text);
CREATE TABLE pg_catalog.pg_available_extensions WITH (oid = 12081) (
    name name, default_version text, installed_version text, comment text);
CREATE TABLE pg_catalog.pg_available_extension_versions WITH (oid = 12085) (
    name name, version text, installed bool, superuser bool, trusted bool, relocatable bool, schema name,
    requires name[], comment text);
CREATE TABLE pg_catalog.pg_constraint WITH (oid = 2606) (oid oid, conname name, connamespace oid, contype "char",
    condeferrable bool, condeferred bool, convalidated bool, conrelid oid, contypid oid, conindid oid, conparentid oid,
    confrelid oid, confupdtype "char", confdeltype "char", confmatchtype "char", conislocal bool, coninhcount int2,
    connoinherit bool, conkey int2[], confkey int2[], conpfeqop oid[], conppeqop oid[], conffeqop oid[],
    confdelsetcols int2[], conexclop oid[], conbin text);
CREATE TABLE pg_catalog.pg_conversion WITH (oid = 2607) (oid oid, conname name, connamespace oid, conowner oid,
    conforencoding int4, contoencoding int4, conproc regproc, condefault bool);
CREATE TABLE pg_catalog.pg_depend WITH (oid = 2608) (classid oid, objid oid, objsubid int4, refclassid oid,
    refobjid oid, refobjsubid int4, deptype "char");
CREATE TABLE pg_catalog.pg_enum WITH (oid = 3501) (oid oid, enumtypid oid, enumsortorder float4, enumlabel name);
CREATE TABLE pg_catalog.pg_event_trigger WITH (oid = 3466) (oid oid, evtname name, evtevent name, evtowner oid,
    evtfoid oid, evtenabled "char", evttags text[]);
CREATE TABLE pg_catalog.pg_extension WITH (oid = 3079) (oid oid, extname name, extowner oid, extnamespace oid,
    extrelocatable bool, extversion text, extconfig oid[], extcondition text[]);
CREATE TABLE pg_catalog.pg_foreign_data_wrapper WITH (oid = 2328) (
    oid oid, fdwname name, fdwowner oid, fdwhandler oid, fdwvalidator oid, fdwacl text[], fdwoptions text[]);
CREATE TABLE pg_catalog.pg_foreign_server WITH (oid = 1417) (oid oid, srvname name, srvowner oid, srvfdw oid,
    srvtype text, srvversion text, srvacl text[], srvoptions text[]);
CREATE TABLE pg_catalog.pg_foreign_table WITH (oid = 3118) (ftrelid oid, ftserver oid, ftoptions text[]);
CREATE TABLE pg_catalog.pg_index WITH (oid = 2610) (indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2,
    indisunique bool, indnullsnotdistinct bool, indisprimary bool, indisexclusion bool, indimmediate bool,
    indisclustered bool, indisvalid bool, indcheckxmin bool, indisready bool, indislive bool, indisreplident bool,
    indkey int2vector, indcollation oidvector, indclass oidvector, indoption int2vector, indexprs text, indpred text);
CREATE TABLE pg_catalog.pg_indexes WITH (oid = 12043) (schemaname name, tablename name, indexname name,
    tablespace name, indexdef text);
CREATE TABLE pg_catalog.pg_inherits WITH (oid = 2611) (inhrelid oid, inhparent oid, inhseqno int4,
    inhdetachpending bool);
CREATE TABLE pg_catalog.pg_matviews WITH (oid = 12038) (schemaname name, matviewname name, matviewowner name,
    tablespace name, hasindexes bool, ispopulated bool, definition text);
CREATE TABLE pg_catalog.pg_opclass WITH (oid = 2616) (oid oid, opcmethod oid, opcname name, opcnamespace oid,
    opcowner oid, opcfamily oid, opcintype oid, opcdefault bool, opckeytype oid);
CREATE TABLE pg_catalog.pg_partitioned_table WITH (oid = 3350) (
    partrelid oid, partstrat "char", partnatts int2, partdefid oid, partattrs int2vector, partclass oidvector,
    partcollation oidvector, partexprs text);
CREATE TABLE pg_catalog.pg_policies WITH (oid = 12018) (schemaname name, tablename name, policyname name,
    permissive text, roles name[], cmd text, qual text, with_check text);
CREATE TABLE pg_catalog.pg_policy WITH (oid = 3256) (oid oid, polname name, polrelid oid, polcmd "char",
    polpermissive bool, polroles oid[], polqual text, polwithcheck text);
CREATE TABLE pg_catalog.pg_prepared_xacts WITH (oid = 12090) (transaction xid, gid text, prepared timestamptz,
    owner name, database name);
CREATE TABLE pg_catalog.pg_publication WITH (oid = 6104) (oid oid, pubname name, pubowner oid, puballtables bool,
    pubinsert bool, pubupdate bool, pubdelete bool, pubtruncate bool, pubviaroot bool);
CREATE TABLE pg_catalog.pg_publication_namespace WITH (oid = 6237) (
    oid oid, pnpubid oid, pnnspid oid);
CREATE TABLE pg_catalog.pg_publication_rel WITH (oid = 6106) (oid oid, prpubid oid, prrelid oid, prqual text,
    prattrs int2vector);
CREATE TABLE pg_catalog.pg_range WITH (oid = 3541) (rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid,
    rngsubopc oid, rngcanonical regproc, rngsubdiff regproc);
CREATE TABLE pg_catalog.pg_rewrite WITH (oid = 2618) (oid oid, rulename name, ev_class oid, ev_type "char",
    ev_enabled "char", is_instead bool, ev_qual text, ev_action text);
CREATE TABLE pg_catalog.pg_sequence WITH (oid = 2224) (seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8,
    seqmax int8, seqmin int8, seqcache int8, seqcycle bool);
CREATE TABLE pg_catalog.pg_sequences WITH (oid = 12048) (schemaname name, sequencename name, sequenceowner name,
    data_type regtype, start_value int8, min_value int8, max_value int8, increment_by int8, cycle bool, cache_size int8,
    last_value int8);
CREATE TABLE pg_catalog.pg_shdepend WITH (oid = 1214) (dbid oid, classid oid, objid oid, objsubid int4,
    refclassid oid, refobjid oid, deptype "char");
CREATE TABLE pg_catalog.pg_statistic_ext WITH (oid = 3381) (oid oid, stxrelid oid, stxname name, stxnamespace oid,
    stxowner oid, stxstattarget int4, stxkeys int2vector, stxkind "char"[], stxexprs text);
CREATE TABLE pg_catalog.pg_stats WITH (oid = 12053) (schemaname name, tablename name, attname name, inherited bool,
    null_frac float4, avg_width int4, n_distinct float4, most_common_vals text, most_common_freqs float4[],
    histogram_bounds text, correlation float4, most_common_elems text, most_common_elem_freqs float4[],
    elem_count_histogram float4[]);
CREATE TABLE pg_catalog.pg_trigger WITH (oid = 2620) (oid oid, tgrelid oid, tgparentid oid, tgname name, tgfoid oid,
    tgtype int2, tgenabled "char", tgisinternal bool, tgconstrrelid oid, tgconstrindid oid, tgconstraint oid,
    tgdeferrable bool, tginitdeferred bool, tgnargs int2, tgattr int2vector, tgargs bytea, tgqual text, tgoldtable name,
    tgnewtable name);
CREATE TABLE pg_catalog.pg_user_mappings WITH (oid = 12331) (umid oid, srvid oid, srvname name, umuser oid,
    usename name, umoptions text[]);
