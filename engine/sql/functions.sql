-- The catalog functions that SQL can express. Each is inlined where it is called, and none is strict.

CREATE FUNCTION obj_description(oid) RETURNS text
    RETURN (SELECT description FROM pg_catalog.pg_description WHERE objoid = $1 AND objsubid = 0);
CREATE FUNCTION obj_description(oid, name) RETURNS text
    RETURN (SELECT description FROM pg_catalog.pg_description WHERE objoid = $1 AND objsubid = 0
        AND classoid = CASE $2 WHEN 'pg_class' THEN 1259 WHEN 'pg_namespace' THEN 2615 END::oid);
CREATE FUNCTION col_description(oid, int4) RETURNS text
    RETURN (SELECT description FROM pg_catalog.pg_description
        WHERE objoid = $1 AND objsubid = $2 AND classoid = 1259::oid);
CREATE FUNCTION shobj_description(oid, name) RETURNS text
    RETURN CASE $2 WHEN 'pg_authid' THEN (SELECT comment FROM base.roles WHERE oid = $1) END;

-- A view's definition has one layout, whatever the caller asks for.
CREATE FUNCTION pg_get_viewdef(oid) RETURNS text RETURN (SELECT definition FROM base.relations WHERE oid = $1);
CREATE FUNCTION pg_get_viewdef(oid, bool) RETURNS text RETURN pg_get_viewdef($1);
CREATE FUNCTION pg_get_viewdef(oid, int4) RETURNS text RETURN pg_get_viewdef($1);
CREATE FUNCTION pg_get_viewdef(text) RETURNS text RETURN pg_get_viewdef($1::regclass::oid);
CREATE FUNCTION pg_get_viewdef(text, bool) RETURNS text RETURN pg_get_viewdef($1);

CREATE FUNCTION oidvectortypes(oidvector) RETURNS text RETURN array_to_string($1::oid[]::regtype[], ', ');
CREATE FUNCTION pg_get_function_arguments(oid) RETURNS text
    RETURN (SELECT oidvectortypes(proargtypes) FROM pg_catalog.pg_proc WHERE oid = $1);
CREATE FUNCTION pg_get_function_identity_arguments(oid) RETURNS text RETURN pg_get_function_arguments($1);
CREATE FUNCTION pg_get_function_result(oid) RETURNS text
    RETURN (SELECT CASE WHEN proretset THEN 'SETOF ' ELSE '' END || format_type(prorettype, NULL)
        FROM pg_catalog.pg_proc WHERE oid = $1);

-- Every type, function and collation is in pg_catalog, which is always on the search path.
CREATE FUNCTION pg_type_is_visible(oid) RETURNS bool RETURN (SELECT true FROM base.types WHERE oid = $1);
CREATE FUNCTION pg_function_is_visible(oid) RETURNS bool RETURN (SELECT true FROM pg_catalog.pg_proc WHERE oid = $1);
CREATE FUNCTION pg_collation_is_visible(oid) RETURNS bool
    RETURN (SELECT true FROM pg_catalog.pg_collation WHERE oid = $1);
CREATE FUNCTION has_function_privilege(oid, text) RETURNS bool RETURN pg_function_is_visible($1);

-- A table's size is that of its data files. Totals cover the tables that the current role may see.
CREATE FUNCTION pg_relation_size(regclass) RETURNS int8
    RETURN (SELECT coalesce(bytes, 0) FROM base.relations WHERE oid = $1::oid);
CREATE FUNCTION pg_relation_size(regclass, text) RETURNS int8
    RETURN pg_relation_size($1) * CASE WHEN $2 = 'main' THEN 1 WHEN $2 IN ('fsm', 'vm', 'init') THEN 0 END;
CREATE FUNCTION pg_table_size(regclass) RETURNS int8 RETURN pg_relation_size($1);
CREATE FUNCTION pg_total_relation_size(regclass) RETURNS int8 RETURN pg_relation_size($1);
CREATE FUNCTION pg_indexes_size(regclass) RETURNS int8 RETURN (SELECT 0::int8 FROM base.relations WHERE oid = $1::oid);
CREATE FUNCTION pg_database_size(oid) RETURNS int8
    RETURN CASE $1 WHEN 16384::oid THEN (SELECT coalesce(sum(bytes), 0)::int8 FROM base.relations) END;
CREATE FUNCTION pg_database_size(name) RETURNS int8
    RETURN CASE $1 WHEN current_database() THEN pg_database_size(16384::oid) END;
CREATE FUNCTION pg_tablespace_size(oid) RETURNS int8
    RETURN CASE $1 WHEN 1663::oid THEN pg_database_size(16384::oid) END;
CREATE FUNCTION pg_tablespace_location(oid) RETURNS text RETURN CASE WHEN $1 IN (0::oid, 1663::oid) THEN '' END;

CREATE FUNCTION getdatabaseencoding() RETURNS name RETURN 'UTF8'::name;
CREATE FUNCTION pg_client_encoding() RETURNS name RETURN current_setting('client_encoding')::name;
CREATE FUNCTION pg_encoding_to_char(int4) RETURNS name
    RETURN CASE WHEN $1 BETWEEN 0 AND 41 THEN split_part(
            'SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 LATIN4 '
            || 'LATIN5 LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 WIN1258 WIN866 WIN874 KOI8R WIN1251 WIN1252 '
            || 'ISO_8859_5 ISO_8859_6 ISO_8859_7 ISO_8859_8 WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS '
            || 'BIG5 GBK UHC GB18030 JOHAB SHIFT_JIS_2004', ' ', $1 + 1)
        WHEN $1 IS NOT NULL THEN '' END::name;

-- There are no replicas, temporary schemas, publications, index scans or advisory locks.
CREATE FUNCTION pg_is_in_recovery() RETURNS bool RETURN false;
CREATE FUNCTION pg_my_temp_schema() RETURNS oid RETURN 0::oid;
CREATE FUNCTION pg_is_other_temp_schema(oid) RETURNS bool RETURN CASE WHEN $1 IS NOT NULL THEN false END;
CREATE FUNCTION pg_relation_is_publishable(regclass) RETURNS bool RETURN CASE WHEN $1 IS NOT NULL THEN false END;
CREATE FUNCTION pg_stat_get_numscans(oid) RETURNS int8 RETURN CASE WHEN $1 IS NOT NULL THEN 0::int8 END;
CREATE FUNCTION pg_advisory_unlock_all() RETURNS void RETURN ''::void;

-- These describe objects that logmill does not have, and PostgreSQL answers NULL when there is no such object.
CREATE FUNCTION pg_get_expr(text, oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_expr(text, oid, bool) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_constraintdef(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_constraintdef(oid, bool) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_indexdef(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_indexdef(oid, int4, bool) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_triggerdef(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_triggerdef(oid, bool) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_ruledef(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_ruledef(oid, bool) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_partkeydef(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_partition_constraintdef(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_serial_sequence(text, text) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_function_sqlbody(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_get_statisticsobjdef_columns(oid) RETURNS text RETURN NULL::text;
CREATE FUNCTION pg_statistics_obj_is_visible(oid) RETURNS bool RETURN NULL::bool;

-- These take a type and its modifier. A modifier is -1, a time's precision, or 4 more than either a string's length or
-- a numeric's precision * 65536 + scale.
CREATE FUNCTION information_schema._pg_char_max_length(oid, int4) RETURNS int4
    RETURN CASE WHEN $1::int4 IN (1042, 1043) THEN nullif($2, -1) - 4 END;
CREATE FUNCTION information_schema._pg_char_octet_length(oid, int4) RETURNS int4
    RETURN CASE WHEN $1::int4 IN (25, 1042, 1043)
        THEN coalesce(information_schema._pg_char_max_length($1, $2) * 4, 1073741824) END;
CREATE FUNCTION information_schema._pg_numeric_precision(oid, int4) RETURNS int4
    RETURN CASE $1::int4 WHEN 21 THEN 16 WHEN 23 THEN 32 WHEN 20 THEN 64 WHEN 700 THEN 24 WHEN 701 THEN 53
        WHEN 1700 THEN (nullif($2, -1) - 4) / 65536 END;
CREATE FUNCTION information_schema._pg_numeric_precision_radix(oid, int4) RETURNS int4
    RETURN CASE WHEN $1::int4 IN (20, 21, 23, 700, 701) THEN 2 WHEN $1::int4 = 1700 THEN 10 END;
CREATE FUNCTION information_schema._pg_numeric_scale(oid, int4) RETURNS int4
    RETURN CASE WHEN $1::int4 IN (20, 21, 23) THEN 0 WHEN $1::int4 = 1700 THEN (nullif($2, -1) - 4) % 65536 END;
CREATE FUNCTION information_schema._pg_datetime_precision(oid, int4) RETURNS int4
    RETURN CASE WHEN $1::int4 = 1082 THEN 0
        WHEN $1::int4 IN (1083, 1114, 1184, 1186) THEN least(nullif($2, -1) % 65536, 6) END;
