import pg from "pg";
import { insertInto } from "../../shared/move.js";
import { connectionConfig, kyselyOn, protectedClient, typesWith } from "../postgres.js";
import { type Link, type Row, selectAll } from "./link.js";

export async function linkPostgres(url: string): Promise<Link> {
  const client = new pg.Client(connectionConfig(url));
  // A lost connection fails the query that uses it. Without a listener it would also end the process.
  client.on("error", () => {});
  await client.connect();
  // A role's own settings could cut a long copy short, or round its numbers.
  await client.query(
    "set statement_timeout = 0; set idle_in_transaction_session_timeout = 0; set extra_float_digits = 3",
  );
  const only = protectedClient(client);

  return {
    kind: "postgres",
    db: kyselyOn(client),
    run: async (sql) => void (await client.query(sql)),
    async tableNames() {
      const { rows } = await client.query(
        "select tablename from pg_tables where schemaname = current_schema() order by 1",
      );
      return rows.map(({ tablename }) => tablename);
    },
    scan: (table, visit) =>
      new Promise((resolve, reject) => {
        const config: pg.QueryArrayConfig = {
          text: selectAll(table),
          rowMode: "array",
          types: typesWith(BigInt),
        };
        let failed = false;
        // With a listener for rows the driver collects none, and the socket waits while one is visited.
        client
          .query(new pg.Query<Row>(config))
          .on("row", (row) => {
            try {
              if (!failed) visit(row);
            } catch (error) {
              failed = true;
              reject(error);
            }
          })
          .on("error", reject)
          .on("end", () => resolve());
      }),
    async insert(table, rows) {
      const parameters: Row = [];
      const tuples = rows.map((row) => `(${row.map((value) => `$${parameters.push(value)}`)})`);
      await only.query(`${insertInto(table)} ${tuples}`, parameters);
    },
    close: () => client.end(),
  };
}
