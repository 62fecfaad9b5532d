import { readFileSync } from "node:fs";
import type { RowKey } from "../kernel/capability.js";
import { parseStored } from "../kernel/json.js";
import type { InputSchema } from "../kernel/row.js";

/** What the build saves of each capability. */
export interface Declared {
  what: string;
  /** Its first REST alias, such as `GET /api/vault`. */
  route?: string;
  schema: InputSchema;
}

const FILE = new URL("../../dist/client/declarations.json", import.meta.url);

let declarations: Record<RowKey, Declared> | undefined;

export function declarationOf(key: RowKey): Declared {
  declarations ??= parseStored<Record<RowKey, Declared>>(readFileSync(FILE, "utf8"));
  return declarations[key];
}
