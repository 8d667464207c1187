-- PostgreSQL 16's information_schema, with name, varchar and int4 in place of its domains.

CREATE VIEW information_schema.schemata WITH (oid = 13100) AS
    SELECT current_database() AS catalog_name, name AS schema_name, pg_get_userbyid(owner) AS schema_owner,
        NULL::name AS default_character_set_catalog, NULL::name AS default_character_set_schema,
        NULL::name AS default_character_set_name, NULL::varchar AS sql_path
    FROM base.schemas;

CREATE VIEW information_schema.tables WITH (oid = 13101) AS
    SELECT current_database() AS table_catalog, s.name AS table_schema, r.name AS table_name,
        CASE r.kind WHEN 'r' THEN 'BASE TABLE' ELSE 'VIEW' END::varchar AS table_type,
        NULL::name AS self_referencing_column_name, NULL::varchar AS reference_generation,
        NULL::name AS user_defined_type_catalog, NULL::name AS user_defined_type_schema,
        NULL::name AS user_defined_type_name,
        CASE r.kind WHEN 'r' THEN 'YES' ELSE 'NO' END::varchar AS is_insertable_into, 'NO'::varchar AS is_typed,
        NULL::varchar AS commit_action
    FROM base.relations r JOIN base.schemas s ON s.oid = r.schema;

CREATE VIEW information_schema.views WITH (oid = 13102) AS
    SELECT current_database() AS table_catalog, schemaname AS table_schema, viewname AS table_name,
        definition::varchar AS view_definition, 'NONE'::varchar AS check_option, 'NO'::varchar AS is_updatable,
        'NO'::varchar AS is_insertable_into, 'NO'::varchar AS is_trigger_updatable,
        'NO'::varchar AS is_trigger_deletable, 'NO'::varchar AS is_trigger_insertable_into
    FROM pg_catalog.pg_views;

CREATE VIEW information_schema.columns WITH (oid = 13103) AS
    SELECT current_database() AS table_catalog, s.name AS table_schema, r.name AS table_name, c.name AS column_name,
        c.number::int4 AS ordinal_position, NULL::varchar AS column_default, 'YES'::varchar AS is_nullable,
        CASE t.category WHEN 'A' THEN 'ARRAY' ELSE format_type(c.type, NULL) END::varchar AS data_type,
        information_schema._pg_char_max_length(c.type, c.modifier) AS character_maximum_length,
        information_schema._pg_char_octet_length(c.type, c.modifier) AS character_octet_length,
        information_schema._pg_numeric_precision(c.type, c.modifier) AS numeric_precision,
        information_schema._pg_numeric_precision_radix(c.type, c.modifier) AS numeric_precision_radix,
        information_schema._pg_numeric_scale(c.type, c.modifier) AS numeric_scale,
        information_schema._pg_datetime_precision(c.type, c.modifier) AS datetime_precision,
        NULL::varchar AS interval_type, NULL::int4 AS interval_precision, NULL::name AS character_set_catalog,
        NULL::name AS character_set_schema, NULL::name AS character_set_name,
        CASE WHEN t.name IN ('name', '_name') THEN current_database() END AS collation_catalog,
        CASE WHEN t.name IN ('name', '_name') THEN 'pg_catalog'::name END AS collation_schema,
        CASE WHEN t.name IN ('name', '_name') THEN 'C'::name END AS collation_name,
        NULL::name AS domain_catalog, NULL::name AS domain_schema, NULL::name AS domain_name,
        current_database() AS udt_catalog, 'pg_catalog'::name AS udt_schema, t.name AS udt_name,
        NULL::name AS scope_catalog, NULL::name AS scope_schema, NULL::name AS scope_name,
        NULL::int4 AS maximum_cardinality, c.number::text::name AS dtd_identifier, 'NO'::varchar AS is_self_referencing,
        'NO'::varchar AS is_identity, NULL::varchar AS identity_generation, NULL::varchar AS identity_start,
        NULL::varchar AS identity_increment, NULL::varchar AS identity_maximum, NULL::varchar AS identity_minimum,
        'NO'::varchar AS identity_cycle, 'NEVER'::varchar AS is_generated, NULL::varchar AS generation_expression,
        CASE r.kind WHEN 'r' THEN 'YES' ELSE 'NO' END::varchar AS is_updatable
    FROM base.columns c
    JOIN base.relations r ON r.oid = c.relation
    JOIN base.schemas s ON s.oid = r.schema
    JOIN base.types t ON t.oid = c.type;

CREATE VIEW information_schema.table_privileges WITH (oid = 13104) AS
    SELECT pg_get_userbyid(g.grantor) AS grantor, coalesce(u.name, 'PUBLIC'::name) AS grantee,
        current_database() AS table_catalog, s.name AS table_schema, r.name AS table_name,
        g.privilege::varchar AS privilege_type,
        CASE WHEN g.grantee = r.owner OR u.superuser THEN 'YES' ELSE 'NO' END::varchar AS is_grantable,
        CASE g.privilege WHEN 'SELECT' THEN 'YES' ELSE 'NO' END::varchar AS with_hierarchy
    FROM base.grants g
    JOIN base.relations r ON r.oid = g.object
    JOIN base.schemas s ON s.oid = r.schema
    LEFT JOIN base.roles u ON u.oid = g.grantee;

CREATE VIEW information_schema.role_table_grants WITH (oid = 13105) AS
    SELECT * FROM information_schema.table_privileges
    WHERE grantee <> 'PUBLIC' OR pg_has_role(grantor, 'USAGE');

CREATE VIEW information_schema.column_privileges WITH (oid = 13106) AS
    SELECT p.grantor, p.grantee, p.table_catalog, p.table_schema, p.table_name, c.column_name, p.privilege_type,
        p.is_grantable
    FROM information_schema.table_privileges p
    JOIN information_schema.columns c ON c.table_schema = p.table_schema AND c.table_name = p.table_name
    WHERE p.privilege_type IN ('SELECT', 'INSERT');

CREATE VIEW information_schema.character_sets WITH (oid = 13107) AS
    SELECT NULL::name AS character_set_catalog, NULL::name AS character_set_schema, 'UTF8'::name AS character_set_name,
        'UCS'::name AS character_repertoire, 'UTF8'::name AS form_of_use, current_database() AS default_collate_catalog,
        NULL::name AS default_collate_schema, NULL::name AS default_collate_name;

-- Kinds of object that logmill does not have. Clients join to these tables, which are always empty.
CREATE TABLE information_schema.check_constraints WITH (oid = 13108) (
    constraint_catalog name, constraint_schema name, constraint_name name, check_clause varchar);
CREATE TABLE information_schema.constraint_column_usage WITH (oid = 13109) (
    table_catalog name, table_schema name, table_name name, column_name name, constraint_catalog name,
    constraint_schema name, constraint_name name);
CREATE TABLE information_schema.key_column_usage WITH (oid = 13110) (
    constraint_catalog name, constraint_schema name, constraint_name name, table_catalog name, table_schema name,
    table_name name, column_name name, ordinal_position int4, position_in_unique_constraint int4);
CREATE TABLE information_schema.referential_constraints WITH (oid = 13111) (
    constraint_catalog name, constraint_schema name, constraint_name name, unique_constraint_catalog name,
    unique_constraint_schema name, unique_constraint_name name, match_option varchar, update_rule varchar,
    delete_rule varchar);
CREATE TABLE information_schema.sequences WITH (oid = 13112) (sequence_catalog name, sequence_schema name,
    sequence_name name, data_type varchar, numeric_precision int4, numeric_precision_radix int4, numeric_scale int4,
    start_value varchar, minimum_value varchar, maximum_value varchar, increment varchar, cycle_option varchar);
CREATE TABLE information_schema.table_constraints WITH (oid = 13113) (
    constraint_catalog name, constraint_schema name, constraint_name name, table_catalog name, table_schema name,
    table_name name, constraint_type varchar, is_deferrable varchar, initially_deferred varchar, enforced varchar,
    nulls_distinct varchar);
CREATE TABLE information_schema.triggers WITH (oid = 13114) (trigger_catalog name, trigger_schema name,
    trigger_name name, event_manipulation varchar, event_object_catalog name, event_object_schema name,
    event_object_table name, action_order int4, action_condition varchar, action_statement varchar,
    action_orientation varchar, action_timing varchar, action_reference_old_table name, action_reference_new_table name,
    action_reference_old_row name, action_reference_new_row name, created timestamptz);
