import { rmSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../doors/cli/command.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { type Config, type ConfigEntry, editConfig, readConfig } from "./clients/config.js";
import { ENTRY_NAME, mintEntry, tokenIn } from "./clients/entry.js";
import { replaceFile } from "./clients/files.js";
import type { Found } from "./find.js";
import { ignoreNotFound } from "./import-servers.js";
import type { Journal } from "./journal.js";
import { firstFree } from "./naming.js";
import type { ServerTable } from "./server-tables.js";

/** What changes at one table. `scope` is that of its entry afterwards. */
export type Move = { table: ServerTable; moved: Found[]; scope: string[]; needsToken: boolean };

export const entryAt = (
  config: Config,
  { name, place }: Pick<ConfigEntry, "name" | "place">,
): ConfigEntry | undefined =>
  config.entries.find((entry) => entry.name === name && isDeepStrictEqual(entry.place, place));

/** The journal holds the earlier bytes encrypted, and a plain copy would keep the secrets lying about. */
export function replaceWithoutCopy(config: Pick<Config, "path" | "bytes">, content: Buffer): void {
  const backup = replaceFile(config, content);
  if (backup) rmSync(backup);
}

/** Makes one file's moves, all or none, and returns the warnings about its new entries. */
export async function rewrite(
  context: Context,
  journal: Journal,
  path: string,
  moves: Move[],
): Promise<string[]> {
  const { setup } = journal.records;
  const minted = [];
  const editsBefore = setup.edits.length;
  try {
    for (const { table, scope } of moves.filter(({ needsToken }) => needsToken)) {
      const entry = await mintEntry(context, table.source.client ?? "claude-code", {
        scope: scope.join(" "),
      });
      minted.push({ ...entry, table });
      setup.tokens.push(entry.tokenId);
      journal.save();
    }
    // The client may have written to the file while its servers were being checked.
    const config = readConfig(path);
    const remove = moves.flatMap(({ moved }) => moved.map(({ entry }) => entry));
    const relied = [...remove, ...moves.flatMap(({ table }) => table.ours?.entry ?? [])];
    if (
      !config.bytes ||
      relied.some((entry) => !isDeepStrictEqual(entryAt(config, entry)?.value, entry.value))
    )
      throw new GrammarError("STALE", `The servers in ${path} changed while setup ran.`, "Run setup again.");
    const add = minted.map(({ table: { ours, place }, value }) => {
      const staying = config.entries.filter(
        (entry) =>
          isDeepStrictEqual(entry.place, place) && !remove.some((gone) => entryAt(config, gone) === entry),
      );
      return {
        place,
        value,
        name:
          ours?.entry.name ??
          firstFree(
            ENTRY_NAME,
            "-",
            staying.map(({ name }) => name),
          ),
      };
    });
    const content = editConfig(config, { remove, add });
    setup.edits.push({
      path,
      before: config.bytes.toString("base64"),
      afterHash: sha256(content),
      moved: remove.map(({ name, place }) => ({ name, place })),
      written: add.map(({ name, place, value }) => ({ name, place, token: tokenIn(value) })),
    });
    journal.save();
    replaceWithoutCopy(config, content);
  } catch (error) {
    setup.edits.length = editsBefore;
    journal.save();
    for (const { tokenId } of minted)
      await ignoreNotFound(context.client.call("TOKEN_REVOKE", { id: tokenId }));
    throw error;
  }
  // A token that was not setup's own stays valid, for --undo to put back.
  for (const {
    table: { token },
  } of minted)
    if (token && setup.tokens.includes(token.id))
      await ignoreNotFound(context.client.call("TOKEN_REVOKE", { id: token.id }));
  return minted.flatMap(({ warnings }) => warnings);
}
