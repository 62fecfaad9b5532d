import { rmSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../doors/cli/command.js";
import { counted } from "../../doors/cli/text.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import { remoteServer, withoutLocalhost } from "../server/connection.js";
import { editConfig, entryAt, parseConfig } from "./clients/config.js";
import { describeToken, tokenIn } from "./clients/entry.js";
import { readIfThere, replaceWithoutCopy } from "./clients/files.js";
import { reversalOf } from "./clients/settings-change.js";
import { foundSources, obstacleFrom, readSources } from "./find.js";
import { ignoreNotFound } from "./import-servers.js";
import { takeInventory, vaultNamesOf } from "./inventory.js";
import { type Edit, Journal, noSetup } from "./journal.js";
import { leaveMachine } from "./machine.js";
import { describeObstacle, oneLine } from "./messages.js";
import { firstFree } from "./naming.js";
import type { SetupOptions } from "./plan.js";
import { Rulebooks } from "./rules/rulebooks.js";

const isEmpty = ({ records: { setup } }: Journal): boolean =>
  !setup.machine &&
  [setup.edits, setup.tokens, setup.upstreams, Object.keys(setup.secrets)].every(
    ({ length }) => length === 0,
  );

/** Ties the journal to one server. On another, the names in it would belong to other upstreams and secrets. */
export function claimJournal({ settings }: Context, journal: Journal): void {
  const { setup } = journal.records;
  const remote = withoutLocalhost(remoteServer(settings, process.env) ?? "");
  const server = !remote || remote === new DataFolder(settings.data).move()?.url ? "local" : remote;
  if (isEmpty(journal)) setup.server = server;
  if (setup.server === server) return;
  throw new GrammarError(
    "bad_request",
    `The earlier setup was made on ${setup.server === "local" ? "the data folder's own server" : setup.server}.`,
    setup.server === "local"
      ? "Unset GRAMMAR_URL. To move to another server, run `grammar setup --undo` that way first."
      : "Set GRAMMAR_URL to that address.",
  );
}

export async function undoSetup(context: Context<SetupOptions>): Promise<void> {
  const { output, options } = context;
  const seen = await Journal.open(context);
  if (isEmpty(seen)) return undoConnect(context, seen);
  if (options.dryRun) {
    const { edits, upstreams, secrets, machine } = seen.records.setup;
    const lists = {
      files: pathsOf(edits),
      upstreams: upstreams.map(({ name }) => name),
      vault_names: Object.keys(secrets),
      machine: machine?.name,
    };
    return output.report({ changed: false, ...lists }, () =>
      [
        "Dry run, so nothing was changed.",
        ...lists.files.map((file) => `Restore ${file}`),
        `Remove: ${[...lists.upstreams, ...lists.vault_names].join(", ") || "nothing"}`,
        ...(upstreams.length > 0 ? ["What you have replaced since, or what a flow needs, will stay."] : []),
        ...(machine ? [`Stop the machine ${machine.name}, unless other rows or tasks run on it.`] : []),
      ].join("\n"),
    );
  }
  await Journal.alone(context, async (journal) => {
    claimJournal(context, journal);
    const files = pathsOf(journal.records.setup.edits).map((file) => {
      try {
        return { file, exact: restore(journal, journal.records.setup.edits, file) };
      } catch (error) {
        return { file, why: obstacleFrom(error) };
      }
    });
    const lines = files.flatMap(({ file, exact, why }) =>
      why
        ? describeObstacle(`Not restored, ${file}`, why)
        : exact
          ? `Restored ${file}.`
          : `Took back the changes to ${file}, and kept the later edits.`,
    );
    const listed = files.map(({ why, ...rest }) => ({ ...rest, ...why }));
    // A client that still has the single entry needs what is behind it.
    if (files.some(({ why }) => why)) {
      const failure = new GrammarError(
        "unavailable",
        "Not every file was restored, so nothing was removed from the server.",
        "Mend those files, and undo again.",
      );
      return output.report({ files: listed }, () => lines.join("\n"), failure);
    }
    const { kept, ...removed } = await removeAdditions(context, journal);
    const counts = `Revoked ${counted(removed.tokens.length, "token")}, and removed ${counted(removed.upstreams.length, "upstream")} and ${counted(removed.vault_names.length, "vault value")}.`;
    const warnings = [
      ...kept.map(
        ({ name, flows }) =>
          `The upstream ${name} stays, since ${flows.join(", ")} cannot run without it. Once no flow needs it, run \`${context.commandLine("sync", "--remove", name)}\`.`,
      ),
      ...(await leftByConnect(context, journal)),
    ];
    output.report({ changed: true, files: listed, ...removed, warnings }, () =>
      [
        ...lines,
        counts,
        ...(removed.machine ? [`This computer no longer runs as the machine ${removed.machine}.`] : []),
        ...warnings.map((warning) => `Warning: ${warning}`),
        "Restart the clients.",
      ].join("\n"),
    );
  });
}

/** A warning for each entry whose token still works, and for the rules that `connect` added before the setup. */
async function leftByConnect(context: Context, journal: Journal): Promise<string[]> {
  const { settings, commandLine } = context;
  const cwd = process.cwd();
  const paths = new Set([
    ...foundSources(cwd).map(({ path }) => path),
    ...new DataFolder(settings.data).tokenFiles(),
  ]);
  const sources = [...paths].map((path) => ({ path, isElsewhere: true }));
  const warnings: string[] = [];
  for (const { source, entry } of readSources(sources, cwd, new Rulebooks()).ours) {
    const token = await describeToken(context, tokenIn(entry.value));
    if (token)
      warnings.push(
        `The entry ${oneLine(entry.name)} in ${source.path} is not setup's, so it stays and its token still works. To end that, delete the entry and run \`${commandLine("token", "revoke", token.id)}\`.`,
      );
  }
  return [
    ...warnings,
    ...pathsOf(journal.records.connected).map(
      (file) => `The rules that connect added to ${file} before the setup stay. Undo again to take them out.`,
    ),
  ];
}

/** With no setup left to undo, takes out the rules that `connect` added. Its entries stay. */
async function undoConnect(context: Context<SetupOptions>, seen: Journal): Promise<void> {
  const { output, options } = context;
  const files = pathsOf(seen.records.connected);
  const changed = files.length > 0 && !options.dryRun;
  if (changed) {
    await Journal.alone(context, async (journal) => {
      for (const file of files) restore(journal, journal.records.connected, file);
    });
  }
  const lines = files.map(
    (file) => `${changed ? "Took" : "Would take"} the rules that connect added out of ${file}.`,
  );
  output.report({ changed, files: files.map((file) => ({ file })) }, () =>
    ["There is no setup to undo.", ...lines].join("\n"),
  );
}

const pathsOf = (edits: Edit[]): string[] => [...new Set(edits.map(({ path }) => path))];

/** Takes back every edit of one file, newest first. True if the file is again what it was, byte for byte. */
function restore(journal: Journal, all: Edit[], path: string): boolean {
  const edits = all.filter((edit) => edit.path === path);
  const bytes = readIfThere(path);
  const content = edits.reduceRight((later, edit) => undoEdit(edit, later), bytes);
  if (!content) rmSync(path, { force: true });
  else if (!bytes?.equals(content)) replaceWithoutCopy({ path, bytes }, content);
  for (const edit of edits) all.splice(all.indexOf(edit), 1);
  journal.save();
  return (content?.toString("base64") ?? null) === edits[0]?.before;
}

function undoEdit(edit: Edit, bytes: Buffer | undefined): Buffer | undefined {
  const { path, before, afterHash, moved, written, changed = [] } = edit;
  const original = before === null ? undefined : Buffer.from(before, "base64");
  if (!bytes || original?.equals(bytes) || sha256(bytes) === afterHash) return original;
  const [then, now] = [parseConfig(path, original), parseConfig(path, bytes)];
  const remove = written.filter((entry) => tokenIn(entryAt(now, entry)?.value ?? {}) === entry.token);
  const isRemoved = (entry: object): boolean => remove.some((gone) => entryAt(now, gone) === entry);
  const wanted = new Set([...moved, ...remove].flatMap((entry) => entryAt(then, entry) ?? []));
  const add = [...wanted].flatMap((entry) => {
    const present = entryAt(now, entry);
    if (!present || isRemoved(present)) return [entry];
    if (isDeepStrictEqual(present.value, entry.value)) return [];
    // The user has used the name again, and the earlier entry may hold the only copy of a key.
    return [
      {
        ...entry,
        name: firstFree(
          `${entry.name}-before-setup`,
          "-",
          now.entries.map(({ name }) => name),
        ),
      },
    ];
  });
  return editConfig(now, { remove, add, set: changed.flatMap((change) => reversalOf(change, now)) });
}

interface Removed extends Record<"tokens" | "upstreams" | "vault_names", string[]> {
  machine?: string;
  /** Setup's upstreams whose rows have become steps of flows. */
  kept: { name: string; flows: string[] }[];
}

/** What has been replaced or put to other use since is no longer setup's to remove. */
async function removeAdditions(context: Context, journal: Journal): Promise<Removed> {
  const { setup, imported } = journal.records;
  const held = await takeInventory(context);
  const isOurs = (name: string): boolean =>
    setup.upstreams.some((added) => added.name === name && added.identity === imported[name]?.identity);
  const upstreams: string[] = [];
  const kept: Removed["kept"] = [];
  for (const name of held.upstreams.map(({ name }) => name).filter(isOurs)) {
    const { flows } = await context.client.call("DIR_UPSTREAM_DELETE", { name, dry_run: true });
    if (flows.length > 0) kept.push({ name, flows });
    else upstreams.push(name);
  }
  const needed = held.upstreams.filter(({ name }) => !upstreams.includes(name)).flatMap(vaultNamesOf);
  const vault_names = held.secrets
    .filter(
      ({ name, updated_at }) =>
        [null, updated_at].some((time) => time === setup.secrets[name]) && !needed.includes(name),
    )
    .map(({ name }) => name);
  for (const id of setup.tokens) await ignoreNotFound(context.client.call("TOKEN_REVOKE", { id }));
  for (const name of upstreams) await ignoreNotFound(context.client.call("DIR_UPSTREAM_DELETE", { name }));
  for (const name of vault_names) await ignoreNotFound(context.client.call("VAULT_DELETE", { name }));
  for (const name of upstreams) delete imported[name];
  for (const name of vault_names) delete journal.records.stored[name];
  const machine = await leaveMachine(context, journal);
  journal.records.setup = noSetup();
  journal.save();
  return { tokens: setup.tokens, upstreams, vault_names, machine, kept };
}
