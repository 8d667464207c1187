"""Templates of random expressions, by type.

`<int>` stands for an expression of that type, `<=int>` for a constant, `<'int>` for a constant with no type, `<doc>`
for JSON text and `<unit>` for one of `WORDS["unit"]`.

No expression can fail on any row, since whether a failure shows would depend on the order of evaluation. So divisors
avoid zero, casts get values that fit, an int stays far below 2^31, and a bigint never grows.
"""

from answers.tables import ZONES, quote


def templates(text: str) -> list[str]:
    return [template.strip() for template in text.replace("\n", ";").split(";") if template.strip()]


WORDS = {
    "op": ["=", "<>", "<", "<=", ">", ">="],
    "sign": ["+", "-"],
    "not": ["", "not "],
    "small": ["1", "2", "3", "7"],
    "zone": [quote(zone) for zone in ZONES.values()],
    "unit": ["'minute'", "'hour'", "'day'", "'day'", "'week'", "'month'"],
    "field": ["year", "quarter", "month", "week", "day", "dow", "isodow", "doy"],
    "clock": ["hour", "minute", "second", "epoch"],
    "like": ["'%e%'", "'web-_'", "'/api/%'", "'%É%'", "'%\\%%'", "'_'", "'%time%'", "'%\\_1'", "''"],
    "regex": ["'[0-9]+'", "'^/api/v(1|2)'", "'e.'", "'\\s'", "'^[A-Z]'", "'(a|é)$'", "'\\d{2}'"],
    "format": ["'YYYY-MM-DD'", "'HH24:MI:SS.MS'", "'Dy DD Mon'", "'IYYY-IW'", "'FMMonth FMDD, HH12 AM'"],
    "json": ["json", "jsonb"],
    "key": ["'n'", "'msg'", "'tags'", "'user'", "'absent'"],
    "direction": ["", "", " desc", " nulls first", " desc nulls last"],
}

# `T` is any one type.
GENERIC = templates("""
    coalesce(<T>, <T>); nullif(<T>, <T>); greatest(<T>, <T>); least(<T>, <T>)
    case when <bool> then <T> else <T> end; case <int> % 3 when 0 then <T> when 1 then <T> end
""")
COMPARISONS = templates("""
    <T> <op> <T>; <T> <op> <T>; <T> <op> <'T>; <T> is <not>null; <T> is <not>distinct from <T>
    <T> <not>between <T> and <T>; <T> <not>in (<=T>, <=T>, <T>); <T> = any(array[<=T>, <=T>])
""")

EXPRESSIONS = {
    "int": templates("""
        <int> <sign> <int>; (<int> % 100) * (<int> % 100); <int> / nullif(<int>, 0); <int> % <small>; abs(<int>)
        - <int>; length(<text>); octet_length(<text>); strpos(<text>, 'e'); <date> - <date>; <bool>::int
        (<bigint> % 1000)::int; (<numeric> % 1000)::int; least(greatest(<float8>, -1000), 1000)::int
        extract(<field> from <timestamptz>)::int; (<doc>::<json> ->> 'n')::int; <int>::text::int; <int> & 6
        jsonb_array_length(<doc>::jsonb -> 'tags'); cardinality(string_to_array(<text>, '/'))
    """),
    "bigint": templates("""
        <int>::bigint * <int>; <bigint> / 2 <sign> <bigint> / 2; <bigint> / nullif(<int>, 0); <bigint> % 1000
        abs(<bigint>); <bigint> / 2 <sign> <int>; extract(epoch from <timestamptz>)::bigint; <bigint>::text::bigint
    """),
    "float8": templates("""
        <float8> <sign> <float8>; <float8> * <float8>; <float8> / nullif(<float8>, 0); <float8> * <int>; abs(<float8>)
        <int>::float8; <bigint>::float8; <numeric>::float8; <float8> + <numeric>; round(<float8>); floor(<float8>)
        ceil(<float8>); sqrt(abs(<float8>)); date_part('<clock>', <timestamptz>); date_part('<field>', <timestamp>)
    """),
    "numeric": templates("""
        <numeric> <sign> <numeric>; <numeric> * 1.5; <numeric> * <small>; <numeric> <sign> <int>; abs(<numeric>)
        round(<numeric> / nullif(<int>, 0), 3); <numeric> / <small>; round(<numeric>, 1); round(<numeric>)
        trunc(<numeric>, 1); floor(<numeric>); ceil(<numeric>); <int>::numeric; <bigint>::numeric; <numeric> % 7
        extract(<clock> from <timestamptz>); extract(<field> from <date>); extract(epoch from <interval>)
        floor(extract(epoch from <timestamptz>) / 300) * 300; <numeric>::numeric(30, 1)
    """),
    "text": templates("""
        <text> || <text>; <text> || <int>; lower(<text>); upper(<text>); initcap(<text>); trim(<text>); md5(<text>)
        reverse(<text>); left(<text>, <int> % 5); right(<text>, <int> % 5); substr(<text>, <int> % 5, <small>)
        replace(<text>, 'e', <text>); split_part(<text>, '/', <small>); lpad(<text>, <small>, '*')
        concat(<text>, <int>, <date>); concat_ws('-', <text>, <numeric>); substring(<text> from <regex>)
        regexp_replace(<text>, <regex>, '#'); regexp_replace(<text>, <regex>, '', 'g'); <int>::text; <bigint>::text
        <float8>::text; <numeric>::text; <bool>::text; <date>::text; <timestamp>::text; <timestamptz>::text
        <interval>::text; to_char(<timestamptz>, <format>); to_char(<timestamp>, <format>)
        <doc>::<json> ->> <key>; <doc>::<json> -> 'user' ->> 'name'; <doc>::<json> #>> '{tags,0}'
    """),
    "bool": templates("""
        <bool> and <bool>; <bool> or <bool>; not <bool>; <bool> is <not>true; <text> <not>like <like>
        <text> <not>ilike <like>; <text> ~ <regex>; <text> !~* <regex>; starts_with(<text>, 'w')
        <int> <op> <numeric>; <bigint> <op> <float8>; <int> <op> <bigint>; <date> <op> <timestamptz>
        <timestamp> <op> <timestamptz>; (<int>, <text>) <op> (<int>, <text>); <int> <not>in (1, 2, null)
        <doc>::jsonb ? <key>; <doc>::jsonb @> '{"tags": ["a"]}'
    """),
    "date": templates("""
        <timestamptz>::date; <timestamp>::date; <date> <sign> <int> % 40; date(<timestamptz>); <date>::text::date
    """),
    "timestamp": templates("""
        <timestamptz> at time zone <zone>; <timestamptz>::timestamp; <timestamp> <sign> <interval>
        <date> <sign> <interval>; date_trunc(<unit>, <timestamp>); <date>::timestamp
    """),
    "timestamptz": templates("""
        <timestamp> at time zone <zone>; <timestamp>::timestamptz; <timestamptz> <sign> <interval>; <date>::timestamptz
        date_trunc(<unit>, <timestamptz>); date_trunc(<unit>, <timestamptz>, <zone>); date_trunc(<unit>, <date>)
        date_bin('15 minutes', <timestamptz>, timestamptz '2001-01-01 00:00+00')
        to_timestamp(floor(extract(epoch from <timestamptz>) / 3600) * 3600)
    """),
    "interval": templates("""
        <timestamptz> - <timestamptz>; <timestamp> - <timestamp>; <=interval> * <small>; <interval> <sign> <interval>
        (<int> % 100) * interval '1 minute'; - <interval>
    """),
}

# Conditions on a table's time column, `TS`, of the shapes that prune partitions.
TIME_FILTERS = templates("""
    TS <op> <=timestamptz>; TS <op> <=timestamp>; TS <op> <=date>; TS <op> <'timestamp>; TS <op> <'date>
    TS <op> <'timestamptz>; TS <not>between <=date> and <=timestamptz>; TS::date <op> <=date>; TS::date = <'date>
    TS::date <not>in (<=date>, <=date>); TS::date between <'date> and <'date>; <=date> <op> date(TS)
    date_trunc(<unit>, TS) <op> <=timestamptz>; date_trunc('day', TS) = <=date>; date_trunc(<unit>, TS) <op> <'date>
    extract(day from TS) <op> extract(day from <=date>); extract(hour from TS) <op> <small>
    extract(year from TS) = 2024 and extract(month from TS) <op> 3
    extract(epoch from TS) <op> extract(epoch from <=timestamptz>); (TS at time zone <zone>) <op> <=timestamp>
    (TS at time zone <zone>)::date <op> <=date>; date_trunc('day', TS at time zone <zone>) = <=date>
    TS <sign> <=interval> <op> <=timestamptz>; TS <op> <=timestamptz> <sign> <=interval>
    (TS <sign> <=interval>)::date = <=date>; TS - <=timestamptz> <op> <=interval>; TS::timestamp <op> <=timestamp>
    TS::timestamptz <op> <=timestamptz>; TS <op> (<=timestamp> at time zone <zone>); TS is <not>null
    to_char(TS, 'YYYY-MM-DD') <op> <=date>::text; TS::date is distinct from <=date>
""")

# `<!T>` is an expression whose equal values look alike, so that it does not matter which of them is kept. A sum of
# float8 has no negative terms, since cancellation would magnify its rounding.
WINDOW_AGGREGATES = templates("""
    count(*); count(<text>); sum(<int>); sum(<bigint>); sum(<!numeric>); sum(abs(<float8>)); avg(<int>)
    avg(<!numeric>); avg(abs(<float8>)); min(<!T>); max(<!T>); bool_and(<bool>); bool_or(<bool>)
    count(*) filter (where <bool>); sum(<int>) filter (where <bool>)
""")
AGGREGATES = WINDOW_AGGREGATES + templates("""
    count(distinct <T>); sum(distinct <int>); sum(<numeric>); round(avg(<bigint>), 2)
    string_agg(<text>, ',' order by IDS); array_agg(<int> order by IDS); mode() within group (order by <text>)
    percentile_disc(0.9) within group (order by <!T>); percentile_cont(0.5) within group (order by <int>)
""")
# These give peers the same value, so their window's order may have ties.
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
POSITIONAL = templates("""
    row_number(); ntile(<small>); lag(<T>); lead(<T>, <small>); lag(<T>, 1, <T>); first_value(<T>); last_value(<T>)
    nth_value(<T>, <small>)
""")
PEER_FRAMES = ["", " range between current row and unbounded following", " groups between 1 preceding and current row"]
ROW_FRAMES = templates("""
    rows unbounded preceding; rows between <small> preceding and current row
    rows between 1 following and <small> following; rows between unbounded preceding and unbounded following
""")
