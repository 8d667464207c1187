"""Seeded random queries, each with exactly one right answer."""

import random
import re

import psycopg

from answers import grammar, tables
from answers.judge import Query

TYPES = list(grammar.EXPRESSIONS)
# PostgreSQL has no min(bool), and equal intervals can look different.
KEY_TYPES = [kind for kind in TYPES if kind not in ("bool", "interval")]
# These make -0 into 0, and 1.0 and 1.00 into the same text.
CANONICAL = {"float8": "({} + 0)", "numeric": "{}::numeric(30, 4)"}
PLACEHOLDER = re.compile(r"<([='!]?)(\w+)>")

# The table of each alias.
Scope = dict[str, str]


def generate(seed: int, count: int) -> list[Query]:
    """A query depends only on the seed and its place, so a larger count keeps the earlier queries."""
    return [Generator(random.Random(f"{seed}/{number}")).query() for number in range(count)]


class Generator:
    """Makes one query."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.pick = chance.choice
        self.binds = self.maybe(0.2)
        self.parameters: list[tuple[int, str]] = []
        self.ordered = False

    def query(self) -> Query:
        shapes = [self.rows, self.pruned, self.groups, self.rollup, self.windows, self.subquery, self.sets, self.firsts]
        sql = self.chance.choices(shapes, [4, 4, 4, 1, 2, 3, 2, 1])[0]()
        zone = self.pick(list(tables.ZONES.values()))
        return Query(sql, zone, self.ordered, parameters=tuple(self.parameters), binary=self.maybe(0.2))

    def rows(self) -> str:
        scope, source = self.source()
        columns = [self.expression(self.pick(TYPES), scope, self.pick([1, 2, 3])) for _ in range(self.pick([1, 2, 3]))]
        sql = f"select {', '.join(columns)}, {ids(scope)} from {source}{self.where(scope)}"
        return sql + self.order(["1", ids(scope)])

    def pruned(self) -> str:
        scope = {"a": self.pick(["requests", "requests", "events"])}
        shape = self.pick(["{}", "{}", "{} and {}", "{} or {}", "not {}", "({} or {}) and not {}"])
        condition = shape.format(*(self.time_filter(scope) for _ in range(shape.count("{}"))))
        return f"select {self.pick(['a.id', 'count(*), min(a.ts), max(a.ts)'])} from {scope['a']} a where {condition}"

    def groups(self) -> str:
        scope, source = self.source()
        keys = [self.key(self.pick(KEY_TYPES), scope, self.pick([0, 1, 2])) for _ in range(self.pick([0, 1, 1, 2]))]
        sql = f"select {', '.join(keys + self.aggregates(scope))} from {source}{self.where(scope)}"
        if not keys:
            return sql
        places = [str(place + 1) for place in range(len(keys))]
        having = self.fill(" having count(*) <op> <small>", scope) if self.maybe(0.2) else ""
        return f"{sql} group by {', '.join(places)}{having}{self.order(places)}"

    def rollup(self) -> str:
        scope, source = self.source()
        keys = "a.host, a.user_id"
        sets = self.pick([f"rollup ({keys})", f"cube ({keys})", "grouping sets ((a.host), (a.user_id), ())"])
        columns = ", ".join([keys, f"grouping({keys})", *self.aggregates(scope)])
        return f"select {columns} from {source}{self.where(scope)} group by {sets}"

    def windows(self) -> str:
        scope = self.table("a")
        columns = ", ".join(self.window(scope) for _ in range(self.pick([1, 2])))
        return f"select a.id, {columns} from {scope['a']} a{self.where(scope)}{self.order(['1'])}"

    def window(self, scope: Scope) -> str:
        partition = f"partition by {self.column(self.pick(['text', 'int']), scope)} " if self.maybe(0.7) else ""
        order = self.column(self.pick(types_in(scope)), scope) + self.pick(grammar.WORDS["direction"])
        if self.maybe(0.5):
            function, frame = self.pick(grammar.RANKS + grammar.WINDOW_AGGREGATES), self.pick(grammar.PEER_FRAMES)
        else:
            function = self.pick(grammar.POSITIONAL + grammar.WINDOW_AGGREGATES)
            frame = f", a.id {self.pick(grammar.ROW_FRAMES)}"
        return self.fill(f"{function} over ({partition}order by {order}{frame})", scope, kind=self.pick(KEY_TYPES))

    def subquery(self) -> str:
        outer, inner = self.table("a"), self.table("b")
        kind = self.pick([kind for kind in KEY_TYPES if kind in types_in(outer) and kind in types_in(inner)])
        shared = self.pick(["host", "user_id", "id"])
        link = f"b.{shared} = a.{shared}" if self.maybe(0.6) else f"b.id % {self.pick([2, 11, 29])} = 0"
        rest = f"from {inner['b']} b where {link}" + (f" and {self.condition(inner)}" if self.maybe(0.5) else "")
        shape = self.pick(
            [
                "<not>exists (select 1 {rest})",
                "{value} <not>in (select {key} {rest})",
                "{value} <op> any (select {key} {rest})",
                "{value} <op> all (select {key} {rest})",
                "{value} <op> (select max({key}) {rest})",
                "(select count(*) {rest}) <op> <small>",
                "{value} <op> (select {key} {rest} order by b.id limit 1)",
            ]
        )
        key = self.key(kind, inner, self.pick([0, 0, 1])) if "{key}" in shape else None
        test = self.fill(shape, outer).format(value=self.column(kind, outer), key=key, rest=rest)
        if self.maybe(0.3):
            return f"select a.id, {test} from {outer['a']} a{self.where(outer)}"
        return f"select a.id from {outer['a']} a where {test}"

    def sets(self) -> str:
        kinds = [self.pick(KEY_TYPES) for _ in range(self.pick([1, 1, 2]))]

        def branch() -> str:
            scope = self.table("a")
            keys = [f"{self.key(kind, scope, self.pick([0, 0, 1]))} as c{n}" for n, kind in enumerate(kinds)]
            return f"select {self.pick(['', '', 'distinct '])}{', '.join(keys)} from {scope['a']} a{self.where(scope)}"

        sql = branch()
        for _ in range(self.pick([1, 1, 2])):
            sql += f" {self.pick(['union', 'intersect', 'except'])}{self.pick(['', ' all'])} {branch()}"
        if self.maybe(0.3):
            sql = f"with q as ({sql}) select c0, count(*) from q group by c0"
            return sql + self.order(["1"])
        return sql + self.order([f"c{n}" for n in range(len(kinds))])

    def firsts(self) -> str:
        scope, source = self.source()
        key = self.key(self.pick(KEY_TYPES), scope, 1)
        rank = self.column(self.pick(types_in(scope)), scope) + self.pick(grammar.WORDS["direction"])
        self.ordered = True
        columns = f"{key} as k, {ids(scope)}"
        return f"select distinct on (k) {columns} from {source}{self.where(scope)} order by k, {rank}, {ids(scope)}"

    def table(self, alias: str) -> Scope:
        return {alias: self.pick(["requests", "requests", "events", "events", "users"])}

    def source(self) -> tuple[Scope, str]:
        scope = self.table("a")
        if self.maybe(0.7):
            return scope, f"{scope['a']} a"
        scope |= self.table("b")
        on = self.pick(["a.user_id = b.id", "a.id = b.id", "a.user_id = b.user_id and a.host = b.host"])
        on += f" and {self.condition(scope)}" if self.maybe(0.4) else ""
        return scope, f"{scope['a']} a {self.pick(['inner', 'left', 'right', 'full'])} join {scope['b']} b on {on}"

    def where(self, scope: Scope) -> str:
        return f" where {self.condition(scope)}" if self.maybe(0.6) else ""

    def condition(self, scope: Scope) -> str:
        if timed(scope) and self.maybe(0.5):
            return self.time_filter(scope)
        return self.expression("bool", scope, self.pick([1, 1, 2]))

    def time_filter(self, scope: Scope) -> str:
        template = self.pick(grammar.TIME_FILTERS).replace("TS", f"{self.pick(timed(scope))}.ts")
        return f"({self.fill(template, scope)})"

    def order(self, keys: list[str]) -> str:
        """Perhaps an ORDER BY and a LIMIT. The keys together must tell all different rows apart."""
        if self.maybe(0.5):
            return ""
        self.ordered = True
        limit = self.pick(["", " limit 10", " limit 5 offset 3", " fetch first 20 rows only"])
        return f" order by {', '.join(key + self.pick(grammar.WORDS['direction']) for key in keys)}{limit}"

    def aggregates(self, scope: Scope) -> list[str]:
        chosen = [template.replace("IDS", ids(scope)) for template in self.chance.sample(grammar.AGGREGATES, 2)]
        return [self.fill(template, scope, self.pick([0, 0, 1]), self.pick(KEY_TYPES)) for template in chosen]

    def key(self, kind: str, scope: Scope, depth: int) -> str:
        return CANONICAL.get(kind, "{}").format(self.expression(kind, scope, depth))

    def expression(self, kind: str, scope: Scope, depth: int) -> str:
        if depth <= 0:
            if kind in types_in(scope) and self.maybe(0.85):
                return self.column(kind, scope)
            return self.constant(kind)
        if kind == "bool" and self.maybe(0.5):
            return f"({self.fill(self.pick(grammar.COMPARISONS), scope, depth - 1, self.pick(types_in(scope)))})"
        template = self.pick(grammar.GENERIC if self.maybe(0.15) else grammar.EXPRESSIONS[kind])
        return f"({self.fill(template, scope, depth - 1, kind)})"

    def fill(self, template: str, scope: Scope, depth: int = 0, kind: str = "") -> str:
        """Replaces the placeholders, with `kind` as the type T."""

        def replacement(placeholder: re.Match[str]) -> str:
            mark, name = placeholder[1], kind if placeholder[2] == "T" else placeholder[2]
            if name in grammar.WORDS:
                return self.pick(grammar.WORDS[name])
            if name == "doc":
                return f"{self.pick(timed(scope))}.doc" if timed(scope) else tables.quote(tables.document(self.chance))
            if mark in ("=", "'"):
                return self.constant(name, typed=mark == "=")
            return (self.key if mark else self.expression)(name, scope, depth - self.maybe(0.3))

        return PLACEHOLDER.sub(replacement, template)

    def column(self, kind: str, scope: Scope) -> str:
        return self.pick([name for name, own in columns_in(scope).items() if own == kind])

    def constant(self, kind: str, typed: bool = True) -> str:
        text = tables.value(self.chance, kind)
        if self.binds:
            declared = typed and self.maybe(0.5)
            oid = psycopg.postgres.types["int4" if kind == "int" else kind].oid
            self.parameters.append((oid if declared else 0, text))
            return f"${len(self.parameters)}" + (f"::{kind}" if typed and not declared else "")
        if typed and kind in ("int", "numeric", "bool"):
            return f"({text})"
        return tables.quote(text) + (f"::{kind}" if typed else "")

    def maybe(self, probability: float) -> bool:
        return self.chance.random() < probability


def columns_in(scope: Scope) -> dict[str, str]:
    return {f"{alias}.{name}": kind for alias, table in scope.items() for name, kind in tables.COLUMNS[table].items()}


def types_in(scope: Scope) -> list[str]:
    return sorted(set(columns_in(scope).values()))


def timed(scope: Scope) -> list[str]:
    """The aliases of the log tables, which have `ts` and `doc`."""
    return [alias for alias, table in scope.items() if "ts" in tables.COLUMNS[table]]


def ids(scope: Scope) -> str:
    return ", ".join(f"{alias}.id" for alias in scope)
