import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../../doors/cli/command.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import { keepingAdditions } from "./additions.js";
import { CLIENTS, type ConfigFile, clientNamed } from "./clients.js";
import { editConfig } from "./config.js";
import { destinationOf, formatOf, isInRepository, openDestination } from "./destination.js";
import { ENTRY_NAME, isGrammarEntry, mintEntry, type NewEntry, revokeToken, revokeTokenIn } from "./entry.js";
import { replaceFile } from "./files.js";

export type ConnectOptions = { scope?: string[]; name?: string; file?: string } & Partial<
  Record<"write" | "project" | "http", boolean>
>;

export async function connectClient(context: Context<ConnectOptions>, clientName: string): Promise<void> {
  const { name = ENTRY_NAME, write } = context.options;
  if (!/^[a-z\d][\w-]{0,63}$/i.test(name)) {
    throw new GrammarError(
      "bad_request",
      `${quoted(name)} is not a name that every client accepts.`,
      "Give --name up to 64 letters, digits, hyphens and underscores.",
    );
  }
  const file = destinationOf(clientNamed(clientName), name, context.options);
  await (write ? writeEntry : printEntry)(context, file, name);
}

const mint = (context: Context<ConnectOptions>, { client }: ConfigFile): Promise<NewEntry> =>
  mintEntry(context, client, { scope: context.options.scope?.join(" "), http: context.options.http });

async function printEntry(context: Context<ConnectOptions>, file: ConfigFile, name: string): Promise<void> {
  const entry = await mint(context, file);
  const text = formatOf(file.client).set("", [...file.place, name], entry.value);
  report(context, file, entry, { name, written: false, entry: entry.value }, text);
  if (!context.output.json) {
    context.output.note(
      `This belongs in ${file.path}, where --write would put it.\nIts token, ${entry.tokenId}, cannot be shown again.`,
    );
  }
}

async function writeEntry(context: Context<ConnectOptions>, file: ConfigFile, name: string): Promise<void> {
  // A file that cannot take the entry is refused before there is a token.
  readEarlier(file, name);
  const entry = await mint(context, file);
  let backup: string | undefined;
  let earlier: JsonObject | undefined;
  try {
    // It is read again, since a running client writes to its file often.
    const { config, place, value: found } = readEarlier(file, name);
    earlier = found;
    const value = keepingAdditions(entry.value, earlier ?? {});
    backup = replaceFile(config, editConfig(config, { add: [{ place, name, value }] }));
  } catch (error) {
    await revokeToken(context, entry.tokenId).catch(() =>
      context.output.note(
        `The unused token is still valid. Run \`${context.commandLine("token", "revoke", entry.tokenId)}\`.`,
      ),
    );
    throw error;
  }
  const revoked = await revokeTokenIn(context, earlier ?? {}).catch((error) => {
    entry.warnings.push(
      `The earlier entry's token was not revoked: ${messageOf(error)} See \`grammar token list\`.`,
    );
  });
  const lines = [
    `${earlier ? "Replaced" : "Added"} the entry ${name} in ${file.path}, with the token ${entry.tokenId}.`,
    revoked && `Revoked its earlier token, ${revoked}.`,
    backup && `The file as it was: ${backup}`,
    `Restart ${CLIENTS[file.client].title} to use it.`,
  ];
  const outcome = { name, written: true, backup: backup ?? null, revoked: revoked ?? null };
  report(context, file, entry, outcome, lines.filter(Boolean).join("\n"));
}

function readEarlier(
  file: ConfigFile,
  name: string,
): ReturnType<typeof openDestination> & { value?: JsonObject } {
  const { config, place } = openDestination(file);
  const value = config.entries.find(
    (entry) => entry.name === name && isDeepStrictEqual(entry.place, place),
  )?.value;
  if (!value || isGrammarEntry(value)) return { config, place, value };
  throw new GrammarError(
    "exists",
    `${file.path} already has another server named ${name}.`,
    "Give this entry another name with --name.",
  );
}

function report(
  { output }: Context,
  file: ConfigFile,
  entry: NewEntry,
  outcome: JsonObject,
  inWords: string,
): void {
  const warnings = [...entry.warnings];
  if (file.level === "project" || isInRepository(file.path)) {
    warnings.push(
      `The entry holds a token, and ${file.path} may get committed. Keep it and its .grammar-backup files out of version control.`,
    );
  }
  output.result(
    { ok: true, client: file.client, file: file.path, token_id: entry.tokenId, ...outcome, warnings },
    () => inWords,
  );
  if (!output.json) for (const warning of warnings) output.note(`Warning: ${warning}`);
}
