-- Functions and operators that are another under a different spelling, or with an argument filled in.

CREATE FUNCTION "+"(int4, date) RETURNS date RETURN $2 + $1;
CREATE FUNCTION "+"(date, interval) RETURNS timestamp RETURN $1::timestamp + $2;
CREATE FUNCTION "-"(date, interval) RETURNS timestamp RETURN $1::timestamp - $2;
CREATE FUNCTION "+"(time, date) RETURNS timestamp RETURN $2 + $1;
CREATE FUNCTION "+"(interval, date) RETURNS timestamp RETURN $2 + $1;
CREATE FUNCTION "+"(interval, time) RETURNS time RETURN $2 + $1;
CREATE FUNCTION "+"(interval, timestamp) RETURNS timestamp RETURN $2 + $1;
CREATE FUNCTION "+"(interval, timestamptz) RETURNS timestamptz RETURN $2 + $1;
CREATE FUNCTION "*"(float8, interval) RETURNS interval RETURN $2 * $1;
CREATE FUNCTION current_timestamp(int4) RETURNS timestamptz RETURN "sized()"(now(), $1);
CREATE FUNCTION localtimestamp() RETURNS timestamp RETURN now();
CREATE FUNCTION localtimestamp(int4) RETURNS timestamp RETURN "sized()"(now(), $1);
CREATE FUNCTION localtime() RETURNS time RETURN now();
CREATE FUNCTION current_date() RETURNS date RETURN now();
CREATE FUNCTION age(timestamp) RETURNS interval RETURN age(current_date::timestamp, $1);
CREATE FUNCTION age(timestamptz) RETURNS interval RETURN age(current_date::timestamptz, $1);
CREATE FUNCTION isfinite(interval) RETURNS bool RETURN $1 = $1;
CREATE FUNCTION make_timestamptz(int4, int4, int4, int4, int4, float8) RETURNS timestamptz
    RETURN make_timestamp($1, $2, $3, $4, $5, $6);
CREATE FUNCTION make_timestamptz(int4, int4, int4, int4, int4, float8, text) RETURNS timestamptz
    RETURN CASE WHEN $7 ~ '^[+-]' THEN (make_timestamp($1, $2, $3, $4, $5, $6)::text || $7)::timestamptz
        ELSE timezone($7, make_timestamp($1, $2, $3, $4, $5, $6)) END;

CREATE FUNCTION "generate_series[]"(int4, int4) RETURNS int4[] RETURN "generate_series[]"($1, $2, 1);
CREATE FUNCTION "generate_series[]"(int8, int8) RETURNS int8[] RETURN "generate_series[]"($1, $2, 1);
CREATE FUNCTION "generate_series[]"(numeric, numeric) RETURNS numeric[] RETURN "generate_series[]"($1, $2, 1);

CREATE FUNCTION lpad(text, int4) RETURNS text RETURN lpad($1, $2, ' ');
CREATE FUNCTION rpad(text, int4) RETURNS text RETURN rpad($1, $2, ' ');
CREATE FUNCTION parse_ident(text) RETURNS text[] RETURN parse_ident($1, true);
CREATE FUNCTION string_to_array(text, text) RETURNS text[] RETURN string_to_array($1, $2, NULL);
CREATE FUNCTION string_to_array(text, text, text) RETURNS text[] RETURN "split()"($1, ARRAY[$2], ARRAY[$3]);
CREATE FUNCTION "string_to_table[]"(text, text) RETURNS text[] RETURN string_to_array($1, $2);
CREATE FUNCTION "string_to_table[]"(text, text, text) RETURNS text[] RETURN string_to_array($1, $2, $3);

CREATE FUNCTION "~"(text, text) RETURNS bool RETURN regexp_like($1, $2, '');
CREATE FUNCTION "~*"(text, text) RETURNS bool RETURN regexp_like($1, $2, 'i');
CREATE FUNCTION "!~"(text, text) RETURNS bool RETURN NOT regexp_like($1, $2, '');
CREATE FUNCTION "!~*"(text, text) RETURNS bool RETURN NOT regexp_like($1, $2, 'i');
CREATE FUNCTION substring(text, text) RETURNS text RETURN "substring()"($1, ':' || $2);
CREATE FUNCTION substring(text, text, text) RETURNS text RETURN substring($1, similar_to_escape($2, $3));
CREATE FUNCTION regexp_like(text, text) RETURNS bool RETURN regexp_like($1, $2, '');
CREATE FUNCTION regexp_like(text, text, text) RETURNS bool RETURN "regexp_like()"($1, $3 || ':' || $2);
CREATE FUNCTION regexp_match(text, text) RETURNS text[] RETURN regexp_match($1, $2, '');
CREATE FUNCTION regexp_match(text, text, text) RETURNS text[] RETURN "regexp_match()"($1, $3 || ':' || $2);
CREATE FUNCTION "regexp_matches[]"(text, text) RETURNS unknown RETURN "regexp_matches[]"($1, $2, '');
CREATE FUNCTION "regexp_matches[]"(text, text, text) RETURNS unknown RETURN "regexp_matches()"($1, $3 || ':' || $2);
CREATE FUNCTION regexp_replace(text, text, text) RETURNS text RETURN regexp_replace($1, $2, $3, '');
CREATE FUNCTION regexp_replace(text, text, text, text) RETURNS text RETURN "regexp_replace()"($1, $4 || ':' || $2, $3);
CREATE FUNCTION regexp_split_to_array(text, text) RETURNS text[] RETURN regexp_split_to_array($1, $2, '');
CREATE FUNCTION regexp_split_to_array(text, text, text) RETURNS text[] RETURN "regexp_split()"($1, $3 || ':' || $2);
CREATE FUNCTION "regexp_split_to_table[]"(text, text) RETURNS text[] RETURN regexp_split_to_array($1, $2);
CREATE FUNCTION "regexp_split_to_table[]"(text, text, text) RETURNS text[] RETURN regexp_split_to_array($1, $2, $3);
CREATE FUNCTION regexp_count(text, text) RETURNS int4 RETURN regexp_count($1, $2, 1);
CREATE FUNCTION regexp_count(text, text, int4) RETURNS int4 RETURN regexp_count($1, $2, $3, '');
CREATE FUNCTION regexp_count(text, text, int4, text) RETURNS int4 RETURN "regexp_count()"($1, $4 || ':' || $2, $3);
CREATE FUNCTION regexp_substr(text, text) RETURNS text RETURN regexp_substr($1, $2, 1);
CREATE FUNCTION regexp_substr(text, text, int4) RETURNS text RETURN regexp_substr($1, $2, $3, 1);
CREATE FUNCTION regexp_substr(text, text, int4, int4) RETURNS text RETURN regexp_substr($1, $2, $3, $4, '');
CREATE FUNCTION regexp_substr(text, text, int4, int4, text) RETURNS text RETURN regexp_substr($1, $2, $3, $4, $5, 0);
CREATE FUNCTION regexp_substr(text, text, int4, int4, text, int4) RETURNS text
    RETURN "regexp_substr()"($1, $5 || ':' || $2, $3, $4, $6);
CREATE FUNCTION regexp_instr(text, text) RETURNS int4 RETURN regexp_instr($1, $2, 1);
CREATE FUNCTION regexp_instr(text, text, int4) RETURNS int4 RETURN regexp_instr($1, $2, $3, 1);
CREATE FUNCTION regexp_instr(text, text, int4, int4) RETURNS int4 RETURN regexp_instr($1, $2, $3, $4, 0);
CREATE FUNCTION regexp_instr(text, text, int4, int4, int4) RETURNS int4 RETURN regexp_instr($1, $2, $3, $4, $5, '');
CREATE FUNCTION regexp_instr(text, text, int4, int4, int4, text) RETURNS int4
    RETURN regexp_instr($1, $2, $3, $4, $5, $6, 0);
CREATE FUNCTION regexp_instr(text, text, int4, int4, int4, text, int4) RETURNS int4
    RETURN "regexp_instr()"($1, $6 || ':' || $2, $3, $4, $5, $7);

CREATE FUNCTION current_setting(text) RETURNS text RETURN current_setting($1, false);
CREATE FUNCTION set_config(text, text, bool) RETURNS text RETURN "set_config()"($1, ARRAY[$2], coalesce($3, false));
CREATE FUNCTION format_type(oid, int4) RETURNS text RETURN "format_type()"($1, coalesce($2, -1));
CREATE FUNCTION to_regclass(text) RETURNS regclass RETURN "to_regclass()"($1);
CREATE FUNCTION to_regnamespace(text) RETURNS regnamespace RETURN "to_regnamespace()"($1);
CREATE FUNCTION to_regrole(text) RETURNS regrole RETURN "to_regrole()"($1);
CREATE FUNCTION to_regtype(text) RETURNS regtype RETURN "to_regtype()"($1);
CREATE FUNCTION "regclass::"(oid) RETURNS text RETURN "name()"($1, 'regclass');
CREATE FUNCTION "regnamespace::"(oid) RETURNS text RETURN "name()"($1, 'regnamespace');
CREATE FUNCTION "regrole::"(oid) RETURNS text RETURN "name()"($1, 'regrole');
CREATE FUNCTION "regtype::"(oid) RETURNS text RETURN "name()"($1, 'regtype');
CREATE FUNCTION "regproc::"(oid) RETURNS text
    RETURN coalesce((SELECT proname::text FROM pg_catalog.pg_proc WHERE oid = $1), "name()"($1, 'regproc'));
CREATE FUNCTION "::regproc"(text) RETURNS oid
    RETURN (SELECT min(oid) FROM pg_catalog.pg_proc WHERE proname = split_part($1, '.', -1));

-- PostgreSQL has none of the rest. They spare a cast where the meaning is plain.
CREATE FUNCTION round(float8, int4) RETURNS float8
    RETURN CASE WHEN abs($1) < 1e15 THEN round($1::numeric, $2)::float8 ELSE $1 END;
CREATE FUNCTION trunc(float8, int4) RETURNS float8
    RETURN CASE WHEN abs($1) < 1e15 THEN trunc($1::numeric, $2)::float8 ELSE $1 END;
-- These keep an integer from taking the two above.
CREATE FUNCTION round(int2, int4) RETURNS numeric RETURN round($1::numeric, $2);
CREATE FUNCTION round(int4, int4) RETURNS numeric RETURN round($1::numeric, $2);
CREATE FUNCTION round(int8, int4) RETURNS numeric RETURN round($1::numeric, $2);
CREATE FUNCTION trunc(int2, int4) RETURNS numeric RETURN trunc($1::numeric, $2);
CREATE FUNCTION trunc(int4, int4) RETURNS numeric RETURN trunc($1::numeric, $2);
CREATE FUNCTION trunc(int8, int4) RETURNS numeric RETURN trunc($1::numeric, $2);
CREATE FUNCTION date_bin(interval, timestamp) RETURNS timestamp RETURN date_bin($1, $2, 'epoch');
CREATE FUNCTION date_bin(interval, timestamptz) RETURNS timestamptz RETURN date_bin($1, $2, 'epoch');
CREATE FUNCTION to_date(text) RETURNS date RETURN $1;
CREATE FUNCTION "@>"(text, jsonb) RETURNS bool RETURN $1::jsonb @> $2;
CREATE FUNCTION "?"(text, text) RETURNS bool RETURN $1::jsonb ? $2;
CREATE FUNCTION "?|"(text, text[]) RETURNS bool RETURN $1::jsonb ?| $2;
CREATE FUNCTION "?&"(text, text[]) RETURNS bool RETURN $1::jsonb ?& $2;
