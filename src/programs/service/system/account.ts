// The account's half of `service install --system`.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Context } from "../../../doors/cli/command.js";
import { type PipedProcess, start } from "../../../executor/start.js";
import { ANNOUNCEMENT_FILE } from "../../../hosts/node/announcements.js";
import { DataFolder, type Move } from "../../../hosts/node/data-folder.js";
import type { Settings } from "../../../hosts/node/settings.js";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";
import { isProxy, SCRIPT } from "../../launch.js";
import { stopServer } from "../../server/background/stop.js";
import { Journal } from "../../setup/journal.js";
import { install, uninstall } from "../control.js";
import { managerProblem } from "../manager.js";
import { Service, type Variables } from "../service.js";
import {
  flagsOf,
  givenSettings,
  type InstallOptions,
  isForMachine,
  isKey,
  isMachineSetting,
  pick,
  serverSettings,
} from "../settings.js";
import { noteServer } from "../take-over.js";
import { failureIn } from "../tool.js";
import { readInstallation } from "./layout.js";
import { programFiles } from "./program.js";
import type { Admitted, Request } from "./root.js";
import { type Files, send } from "./transfer.js";

/** The database and the vault key, with any earlier copies. The workspace, MCP servers' folders and runs stay. */
const MOVING = /^(?:grammar\.db(?!-reserve$)|vault\.key)/;
/** What is of no use without them. */
const OUTDATED = /^(?:grammar\.db-reserve|grammar_(?:query_)?database_url)$/;

const filesNamed = (data: string, pattern: RegExp): string[] =>
  readdirSync(data)
    .filter((name) => pattern.test(name))
    .map((name) => join(data, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());

/** Runs a command of ours as root, with these lines as its input. */
export async function askRoot<Answer>(
  words: string[],
  input: AsyncIterable<string> | string[] = [],
): Promise<Answer> {
  // With -k sudo does not remember the password, which an agent in this terminal could then use.
  const argv = ["sudo", "-k", "--", process.execPath, SCRIPT, "service", ...words, "--json"];
  const sudo = start({
    command: { argv },
    env: process.env,
    cwd: "/",
    stdio: ["pipe", "pipe", "inherit"],
  }) as PipedProcess;
  let unread: unknown;
  const [output, code] = await Promise.all([
    text(sudo.stdout),
    once(sudo, "exit").then(
      ([code]) => code,
      () => "missing",
    ),
    pipeline(input, sudo.stdin).catch((error: NodeJS.ErrnoException) => {
      // Root stops reading when it refuses, and says why itself.
      if (error.path) unread = error;
    }),
  ]);
  if (code === 0) return parseStored<Answer>(output);
  throw unread ?? failureIn(code === "missing" ? "sudo is not installed." : output);
}

/** The account's data stays whole, and closed, until root has started a server on its copy. */
export async function moveToSystem(context: Context<InstallOptions>): Promise<Admitted & { moved: boolean }> {
  const { data } = context.settings;
  const folder = new DataFolder(data);
  const machine = new Service("machine", data);
  const [earlier, joined] = [folder.move(), machine.definition()?.variables];
  const variables = earlier ? (givenSettings(context) ?? earlier.variables) : await serverSettings(context);
  if (variables?.GRAMMAR_DATABASE_URL) throw usesPostgres();
  if (joined && !earlier) {
    throw new GrammarError(
      "exists",
      `This data folder's machine has joined ${joined.GRAMMAR_URL}.`,
      "Remove it with `grammar service uninstall machine`, or give --data another folder.",
    );
  }
  const move = earlier?.url ? earlier : { id: earlier?.id ?? randomUUID(), variables };
  const hadMoved = hasArrived(move) && move.url !== undefined;
  const admitted = await handOver(context, move, variables);
  const { url, token, journalKey } = admitted;
  await uninstall(new Service("server", data));
  if (journalKey) Journal.lock(data, journalKey);
  const moved = hasArrived(move) && !hadMoved;
  if (moved) {
    // It may be a link to another disk.
    if (existsSync(folder.databaseFile)) rmSync(realpathSync(folder.databaseFile));
    rmSync(folder.databaseFile, { force: true });
    for (const pattern of [MOVING, OUTDATED, ANNOUNCEMENT_FILE])
      for (const file of filesNamed(data, pattern)) rmSync(file);
  }
  for (const file of filesNamed(data, /^owner\.key/)) rmSync(file);
  await install(
    machine,
    {
      ...pick(variables ?? joined ?? {}, isForMachine),
      ...pick(process.env, isProxy),
      GRAMMAR_URL: url,
      GRAMMAR_TOKEN: token,
    },
    (await managerProblem()) !== undefined,
  );
  folder.setMove({ id: move.id, url });
  return { ...admitted, moved };
}

const hasArrived = ({ id }: Move): boolean => readInstallation().move === id;

/** Has root install the server. If root keeps nothing, the account's own server is back as it was. */
async function handOver({ settings, output }: Context, move: Move, variables?: Variables): Promise<Admitted> {
  const { data } = settings;
  const folder = new DataFolder(data);
  const hasData = existsSync(folder.databaseFile) && !hasArrived(move);
  const request: Request = {
    variables: variables && {
      ...pick(variables, (name) => !isMachineSetting(name) && !isKey(name)),
      ...pick(process.env, isProxy),
    },
    account: { data, journalLabel: Journal.labelIn(data) },
    move: hasData ? move.id : undefined,
  };
  const flags = flagsOf(variables ?? {}).join(" ");
  output.note(`Asking sudo to install the server as a user of its own${flags && `, with ${flags}`}.`);
  const startAgain = await noteServer(settings, process.env);
  // Ctrl-C then ends only sudo.
  const outlast = (): void => {};
  process.on("SIGINT", outlast);
  try {
    folder.setMove(move);
    await stopServer({ data });
    const files = hasData ? await dataFiles(settings, variables) : undefined;
    return await askRoot<Admitted>(["receive"], linesFor(request, files));
  } catch (error) {
    if (!move.url && !hasArrived(move)) {
      folder.setMove(undefined);
      await startAgain();
    }
    throw error;
  } finally {
    process.off("SIGINT", outlast);
  }
}

async function* linesFor(request: Request, data: Files | undefined): AsyncGenerator<string> {
  yield `${JSON.stringify(request)}\n`;
  yield* send(programFiles());
  if (data) yield* send(data);
}

/** The database as one file, and the keys that open it and its backups. The owner key stays behind, and so is replaced. */
async function dataFiles(settings: Settings, variables: Variables = {}): Promise<Files> {
  const folder = new DataFolder(settings.data);
  const { SqliteConnection } = await import("../../../hosts/node/sqlite/connection.js");
  const database = new SqliteConnection(folder.databaseFile);
  try {
    // SQLite folds its log into the file, and refuses to while another program has it open.
    database.pragma("journal_mode = delete");
  } catch (error) {
    throw new GrammarError(
      "unavailable",
      `${folder.databaseFile} cannot be moved: ${(error as Error).message}.`,
      "End any `grammar work run`, `grammar mcp --in-process` or program that uses it, and run this again.",
    );
  } finally {
    database.close();
  }
  const files: Files = new Map(filesNamed(folder.path, MOVING).map((file) => [basename(file), file]));
  const given = {
    "vault.key": settings.vaultKey ?? variables.GRAMMAR_VAULT_KEY,
    "vault.key.old": settings.oldVaultKey ?? variables.GRAMMAR_OLD_VAULT_KEY,
  };
  for (const [name, key] of Object.entries(given)) if (key) files.set(name, Buffer.from(`${key}\n`));
  return files;
}

const usesPostgres = (): GrammarError =>
  new GrammarError(
    "bad_request",
    "This account can open the PostgreSQL database, so an agent could give itself any right there.",
    "Move the data to SQLite with `grammar backup` and `grammar restore`. Or have root install with --no-machine and a password that only root knows.",
  );
