// node-postgres against the objects of sample.sql and an empty table `notes`. test_node.py runs this.
const { deepEqual, equal, rejects } = require("node:assert/strict");
const { test } = require("node:test");
const { Client } = require("pg");
const Cursor = require("pg-cursor");

function check(name, body) {
  test(name, async (context) => {
    const client = new Client();
    await client.connect();
    context.after(() => client.end());
    const rows = async (text, values) => (await client.query({ text, values, rowMode: "array" })).rows;
    await body(client, rows);
  });
}

check("every column type, as a parameter with no declared type and as a result", async (client) => {
  const hit = {
    ts: new Date("2026-03-01T10:00:00Z"),
    path: "/",
    status: 200,
    bytes: "5000000000",
    seconds: 0.25,
    cost: "1.50",
    cached: true,
    expires: new Date("2026-04-01T00:00:00.5Z"),
    dt: new Date("2026-03-01"),
  };
  const matches = Object.keys(hit).map((column, index) => `${column} = $${index + 1}`);
  const result = await client.query(`SELECT * FROM hits WHERE ${matches.join(" AND ")}`, Object.values(hit));
  deepEqual([result.command, result.rowCount, result.rows], ["SELECT", 1, [hit]]);
});

check("other types", async (_, rows) => {
  const values = [Buffer.from([0, 255]), { a: [1, null] }, ["a b", null, '"'], [1, 2], null, "é"];
  deepEqual(await rows("SELECT $1::bytea, $2::jsonb, $3::text[], $4::int[], $5::int, $6", values), [values]);
  const [[interval]] = await rows("SELECT max(ts) - min(ts) FROM hits WHERE status = ANY($1)", [[200, 404]]);
  deepEqual({ ...interval }, { hours: 14, minutes: 15 });
});

check("a named statement runs again with other values", async (client) => {
  const count = { name: "count", text: "SELECT count(*) FROM hits WHERE status = $1" };
  deepEqual((await client.query(count, [200])).rows, [{ count: "2" }]);
  deepEqual((await client.query(count, [404])).rows, [{ count: "1" }]);
});

check("a message of several statements, or of none", async (client) => {
  const results = await client.query("SELECT 1 AS a; SELECT 'x' AS b");
  deepEqual(
    results.map((result) => result.rows),
    [[{ a: 1 }], [{ b: "x" }]],
  );
  equal((await client.query("")).command, null);
});

check("the query queued behind a failed Parse, Bind or Execute gets its own answer", async (_, rows) => {
  for (const [text, value, code] of [
    ["SELECT * FROM missing WHERE n = $1", 1, "42P01"],
    ["SELECT $1::integer", "one", "22P02"],
    ["SELECT status / $1 FROM hits", 0, "22012"],
  ]) {
    const [, next] = await Promise.all([rejects(rows(text, [value]), { code }), rows("SELECT $1::text", [code])]);
    deepEqual(next, [[code]]);
  }
});

check("transactions", async (client, rows) => {
  for (const end of ["ROLLBACK", "COMMIT"]) {
    await client.query("BEGIN");
    equal((await client.query("INSERT INTO notes VALUES ($1, $2)", [1, end])).rowCount, 1);
    await client.query(end);
  }
  deepEqual(await rows("SELECT * FROM notes"), [[1, "COMMIT"]]);
});

check("pg-cursor reads in steps, and can stop early or fail", async (client, rows) => {
  const open = (text, values) => client.query(new Cursor(text, values, { rowMode: "array" }));
  const numbers = "SELECT n FROM generate_series(1, $1::integer) AS numbers(n) ORDER BY n";
  const whole = open(numbers, [3]);
  deepEqual([await whole.read(2), await whole.read(2), await whole.read(2)], [[[1], [2]], [[3]], []]);
  const part = open(numbers, [50000]);
  deepEqual(await part.read(1), [[1]]);
  await part.close();
  await rejects(open("SELECT status / 0 FROM hits").read(1), { code: "22012" });
  deepEqual(await rows("SELECT 1"), [[1]]);
});
