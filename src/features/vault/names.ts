import { z } from "zod";
import { GrammarError } from "../../kernel/errors.js";
import { VAULT_NAME_PATTERN } from "../../kernel/row.js";
import type { Database } from "../../kernel/store/store.js";
import { loginSecret } from "../../kernel/syntax/auth.js";

export const vaultName = z
  .string()
  .regex(VAULT_NAME_PATTERN, "use upper-case letters, digits and underscores")
  .describe("the vault name, as rows write it");

// A name is a plain secret or a login, never both, and neither silently replaces the other.

export const requireNotSecret = (db: Database, name: string): Promise<void> =>
  requireAbsent(db, name, name, "a plain secret");

export const requireNotLogin = (db: Database, name: string): Promise<void> =>
  requireAbsent(db, loginSecret(name), name, "an OAuth login");

async function requireAbsent(db: Database, stored: string, name: string, kind: string): Promise<void> {
  if (await db.selectFrom("vault").select("name").where("name", "=", stored).executeTakeFirst()) {
    throw new GrammarError(
      "exists",
      `The vault's ${name} is ${kind}.`,
      `Use another name, or first run: grammar vault delete ${name}`,
    );
  }
}
