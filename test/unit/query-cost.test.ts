import { DatabaseSync } from "@photostructure/sqlite";
import fc from "fast-check";
import { expect, test } from "vitest";
import { refuseIfCostly } from "../../src/hosts/cloudflare/query/cost.js";
import { treeFinder } from "../../src/hosts/cloudflare/query/tables.js";
import { readQuery } from "../../src/hosts/cloudflare/query/text.js";

const database = new DatabaseSync(":memory:");
database.exec(`
  create table _long_texts (id blob);
  create table a (k text primary key, v text); create table b (k text, v text); create index b_k on b (k);
  insert into a values ('1', 'x'), ('2', 'x'), ('3', 'y'), ('4', null), ('5', '1');
  insert into b values ('1', 'x'), ('1', 'x'), ('1', '2'), ('1', 'y'), ('2', 'x'), (null, 'z')`);
let ticks = 0;
// It replaces a function whose cost is known, and counts its calls.
database.function("sign", (value) => {
  ticks++;
  return value;
});

/** As much of a Durable Object's `storage.sql` as the estimate uses. */
const sql = {
  exec(text, ...values) {
    const rows = database.prepare(text).all(...values);
    return Object.assign(rows, { toArray: () => rows, raw: () => rows.map(Object.values) });
  },
};

const oneOf = fc.constantFrom;
/** Every query has the columns `k` and `v`. */
const { query } = fc.letrec((tie) => ({
  source: fc.oneof(
    { maxDepth: 2 },
    oneOf("a", "b"),
    oneOf("b", "a"),
    tie("query").map((inner) => `(${inner})`),
  ),
  query: fc
    .tuple(tie("source"), tie("source"), fc.nat(), fc.nat(), fc.nat(), fc.nat())
    .map(([left, right, ...choices]) => {
      const pick = (...options) => options[choices.pop() % options.length];
      const on = pick("y.k = x.k", "y.k = x.v", "y.v = x.v", "y.k > x.k", "(y.k = x.k or y.k = x.v)", "1");
      const value = pick("x.v", `(select max(sign(y.v)) from ${right} y where ${on})`, "x.k || x.v");
      const select = `select sign(x.k) k, ${value} v from ${left} x`;
      const core = pick(
        select,
        `${select} join ${right} y on ${on}`,
        `${select} left join ${right} y on ${on}`,
        `${select} full join ${right} y on ${on}`,
        `${select} where exists (select 1 from ${right} y where ${on} and sign(y.v) = 'y')`,
        `${select} where x.k in (select sign(k) from ${right})`,
        `${select} where sign(x.v) = 'y'`,
        `${select}, json_each(json_array(x.k, x.v, 1))`,
        `${select} group by x.v`,
        `${select} union select sign(k), v from ${right}`,
        `${select} union all select sign(k), v from ${right}`,
        `${select} except select sign(k), v from ${right}`,
        `select distinct sign(k) k, v from ${left}`,
        `select k, sign(count(*) over (order by k)) v from ${left}`,
        `with recursive r(k, v) as (${select} union all select sign(r.k), y.v from r, b y limit 40) select * from r`,
      );
      return (
        core +
        pick("", "", " limit 2", " order by 2", " order by 2 limit 2", " limit 1 offset 3", " limit 1 + 3")
      );
    }),
}));

test("no step of a query runs more often than its estimate says", () => {
  let accepted = 0;
  const property = fc.property(query, (text) => {
    let runs = new Map();
    try {
      runs = refuseIfCostly(sql.exec(`explain ${text}`), readQuery(text).arities, treeFinder(sql));
    } catch (error) {
      if (error.code === "too_large") return;
      throw error;
    }
    accepted++;
    ticks = 0;
    sql.exec(text);
    const most = [...runs].reduce((sum, [{ p4 }, times]) => sum + (p4 === "sign(1)" ? times : 0), 0);
    expect(ticks, text).toBeLessThanOrEqual(most);
  });
  const numRuns = Number(process.env.FUZZ_RUNS ?? 120);
  fc.assert(property, { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns });
  expect(accepted).toBeGreaterThan(numRuns / 2);
}, 60_000);
