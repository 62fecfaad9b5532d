// Cases that need the store itself, since no door can hold a transaction open. Each gives what it saw.
import { sql } from "kysely";
import { ObjectStore } from "../../dist/hosts/cloudflare/store/store.js";
import { bytesOf, contains } from "../../dist/kernel/store/queries.js";

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const run = async (db, query) => (await query.execute(db)).rows;
const names = async (db) =>
  (await run(db, sql`select name from notes order by name`)).map(({ name }) => name);

const cases = {
  /** A read that is woken from within a transaction, and one from a timer, while the transaction goes on to fail. */
  async rolledBack(store) {
    const written = Promise.withResolvers();
    const woken = written.promise.then(() => names(store.db));
    const timed = pause(5).then(() => names(store.db));
    const actions = [];
    const failure = await store
      .transaction(async ({ insert, afterCommit }) => {
        await insert("notes", [{ name: "lost", body: "x".repeat(3e6) }]);
        afterCommit(() => actions.push("ran"));
        written.resolve();
        await pause(50);
        throw new Error("changed my mind");
      })
      .catch(({ message }) => message);
    return { failure, woken: await woken, timed: await timed, actions };
  },

  /** Each adds one to what it read, pausing in between, and every third then fails. */
  async rivals(store) {
    await store.transaction(({ insert }) => insert("notes", [{ name: "count", body: "" }]));
    const add = (fails) =>
      store.transaction(async ({ db }) => {
        const [{ body }] = await run(db, sql`select body from notes`);
        await pause(1);
        await run(db, sql`update notes set body = ${`${body}+`}`);
        if (fails) throw new Error("no");
      });
    await Promise.allSettled(Array.from({ length: 30 }, (_, index) => add(index % 3 === 0)));
    return run(store.db, sql`select body from notes`);
  },

  ownRead: (store) => store.transaction(() => names(store.db)).catch(({ message }) => message),

  /** Applies each step, and reads everything back after it. A text is its pieces, each repeated so many times. */
  async steps(store, steps) {
    const seen = [];
    for (const { kind, name, pieces, wanted } of steps) {
      const body = pieces.map(([piece, times]) => piece.repeat(times)).join("");
      const statement = {
        put: sql`insert into notes (name, body) values (${name}, ${body}) on conflict (name) do update set body = excluded.body`,
        add: sql`insert into notes (name, body, copy) values (${name}, ${body}, ${body}) on conflict do nothing`,
        copy: sql`update notes set copy = body where name = ${name}`,
        remove: sql`delete from notes where name = ${name} or body = ${body}`,
        widen: sql.raw(`alter table notes add column extra${seen.length} text`),
      }[kind];
      await store.transaction(({ db }) => run(db, statement));
      const { db } = store;
      const rows = await run(
        db,
        sql`select name, body, copy, ${bytesOf(db, "body")} as bytes, ${contains(db, "body", wanted, { anyCase: true })} as found
          from notes order by name`,
      );
      seen.push(rows);
    }
    return seen;
  },

  async manyValues(store, values) {
    const rows = values.map((body, index) => ({ name: `n${index}`, body }));
    await store.transaction(({ db }) => db.insertInto("notes").values(rows).execute());
    const wanted = [
      ...rows.map(({ name }) => name),
      ...Array.from({ length: 60_000 }, (_, index) => `absent${index}`),
    ];
    return store.db.selectFrom("notes").select("body").where("name", "in", wanted).orderBy("rowid").execute();
  },
};

export class Server {
  constructor({ storage }) {
    this.storage = storage;
  }

  async fetch(request) {
    const { name, given } = await request.json();
    const store = new ObjectStore(this.storage);
    await store.transaction(({ db }) =>
      run(db, sql`create table notes (name text primary key, body text, copy text)`),
    );
    const seen = await cases[name](store, given);
    const stored = this.storage.sql
      .exec(`select (select count(*) from _long_texts) as texts, (select count(distinct id) from _long_text_parts) as parted,
        (select max(bytes) from (select octet_length(body) as bytes from _long_text_parts
          union all select octet_length(body) + coalesce(octet_length(copy), 0) from notes)) as largest`)
      .one();
    return Response.json({ seen, stored });
  }
}

export default { fetch: (request, { SERVER }) => SERVER.getByName(crypto.randomUUID()).fetch(request) };
