import type { KyselyPlugin } from "kysely";
import type { Transaction } from "./store.js";

/** Roughly what a row costs beside its text: its numbers, its header and its entries in indexes. */
const ROW_BYTES = 100;

/** The bytes of the texts among a row's values, or in the tree of a query's. A node's `kind` is not stored. */
function textBytes(value: unknown): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  if (typeof value !== "object" || value === null) return 0;
  let bytes = 0;
  for (const [name, inner] of Object.entries(value)) if (name !== "kind") bytes += textBytes(inner);
  return bytes;
}

/** The same transaction, which tells `count` the size of what is inserted through it. An update adds no row. */
export function metered(transaction: Transaction, count: (bytes: number) => void): Transaction {
  const plugin: KyselyPlugin = {
    transformQuery({ node }) {
      if (node.kind === "InsertQueryNode") count(ROW_BYTES + textBytes(node.values));
      return node;
    },
    transformResult: async ({ result }) => result,
  };
  return {
    ...transaction,
    db: transaction.db.withPlugin(plugin),
    insert(table, rows) {
      count(rows.length * ROW_BYTES + textBytes(rows));
      return transaction.insert(table, rows);
    },
  };
}
