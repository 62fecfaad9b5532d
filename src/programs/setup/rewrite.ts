import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../doors/cli/command.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { JsonObject } from "../../kernel/json.js";
import type { ClientName } from "./clients/clients.js";
import { type ConfigEntry, editConfig, entryAt, readConfig } from "./clients/config.js";
import { keepingAdditions, keepingTimeouts, mintEntry, tokenIn } from "./clients/entry.js";
import { replaceWithoutCopy } from "./clients/files.js";
import type { FileChange } from "./clients/settings-change.js";
import { ignoreNotFound } from "./import-servers.js";
import type { Edit, Journal } from "./journal.js";
import { grantAt, type Move } from "./moves.js";
import type { Plan } from "./plan.js";
import { applyChanges, denyReadingData, granted } from "./rules/grant.js";
import { entryNameOf, tablesSeenFrom } from "./server-tables.js";

/** Makes one file's moves, all or none, and returns the warnings about its new entries. */
export async function rewrite(
  context: Context,
  journal: Journal,
  plan: Plan,
  path: string,
  moves: Move[],
): Promise<string[]> {
  const { setup } = journal.records;
  const minted = [];
  const client = moves[0]?.table.source.client ?? "claude-code";
  let edit: Edit | undefined;
  try {
    for (const move of moves.filter(({ needsToken }) => needsToken)) {
      const entry = await mintEntry(context, client, move.access);
      minted.push({ ...entry, move });
      setup.tokens.push(entry.tokenId);
      journal.save();
    }
    const entries = minted.map(({ move, value }) => entryFor(move, value, client, plan));
    // First, so that a grant is taken back before the entry reaches more.
    applyChanges(
      journal,
      setup.edits,
      entries.flatMap(({ changes }) => changes),
    );
    // The client may have written to the file while its servers were being checked.
    const config = readConfig(path);
    const remove = moves.flatMap(({ moved }) => moved.map(({ entry }) => entry));
    const relied = [...remove, ...moves.flatMap(({ table }) => table.ours?.entry ?? [])];
    if (
      !config.bytes ||
      relied.some((entry) => !isDeepStrictEqual(entryAt(config, entry)?.value, entry.value))
    )
      throw new GrammarError("STALE", `The servers in ${path} changed while setup ran.`, "Run setup again.");
    const add = entries.map(({ entry }) => entry);
    // An entry whose token already reaches the servers still needs their time limits.
    for (const { table, moved, needsToken } of moves) {
      const kept = needsToken ? undefined : table.ours?.entry;
      const value =
        kept &&
        keepingTimeouts(
          kept.value,
          moved.map(({ entry }) => entry.value),
        );
      if (kept && value && !isDeepStrictEqual(value, kept.value)) add.push({ ...kept, value });
    }
    const content = editConfig(config, { remove, add });
    edit = {
      path,
      before: config.bytes.toString("base64"),
      afterHash: sha256(content),
      moved: remove.map(({ name, place }) => ({ name, place })),
      written: add.map(({ name, place, value }) => ({ name, place, token: tokenIn(value) })),
    };
    setup.edits.push(edit);
    journal.save();
    replaceWithoutCopy(config, content);
  } catch (error) {
    setup.edits = setup.edits.filter((each) => each !== edit);
    journal.save();
    for (const { tokenId } of minted)
      await ignoreNotFound(context.client.call("TOKEN_REVOKE", { id: tokenId }));
    throw error;
  }
  // A token that was not setup's own stays valid, for --undo to put back.
  for (const { token } of minted.map(({ move }) => move.table))
    if (token && setup.tokens.includes(token.id))
      await ignoreNotFound(context.client.call("TOKEN_REVOKE", { id: token.id }));
  return [
    ...minted.flatMap(({ warnings }) => warnings),
    ...denyReadingData(context, journal, setup.edits, client),
  ];
}

function entryFor(
  move: Move,
  minted: JsonObject,
  client: ClientName,
  plan: Plan,
): { entry: ConfigEntry; changes: FileChange[] } {
  const { table, access } = move;
  const name = entryNameOf(table, plan.tables);
  const replaced = tablesSeenFrom(table, plan.tables).flatMap(({ entries, ours }) =>
    [...entries.filter(({ why }) => !why), ...(ours ? [ours] : [])].map(({ entry }) => entry.value),
  );
  const value = keepingTimeouts(keepingAdditions(minted, table.ours?.entry.value), replaced);
  const { entry, changes } = granted(client, value, access.allowed, {
    ...grantAt(move, plan),
    entry: name,
    project: table.project,
  });
  return { entry: { name, place: table.place, value: entry }, changes };
}
