import type { Context } from "../../doors/cli/command.js";
import type { RowResult } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Tier } from "../../kernel/row.js";
import { OFFER_TARGETS } from "../../kernel/syntax/mcp-offers.js";
import { Semaphore } from "../../util/concurrency.js";
import { loginFlagsOf } from "./convert/login.js";
import { type Obstacle, obstacleFrom } from "./find.js";
import type { Journal } from "./journal.js";
import { type PlannedServer, secretIdentity, vaultWord } from "./naming.js";

const MAX_AT_ONCE = 8;

export interface ImportOptions {
  pin?: boolean;
  perCaller?: boolean;
  tier?: Tier;
  ontology?: string;
  overwrite?: boolean;
  /** Where the servers that have a command run. */
  machine?: string;
}

export type Outcome = { planned: PlannedServer; imported?: RowResult<"DIR_IMPORT_MCP">; why?: Obstacle };

/** The vault values that the import has to store. */
export const newSecretsOf = ({ secrets }: PlannedServer): { name: string; label: string; value: string }[] =>
  secrets.flatMap(({ name, label, value, isHeld }) =>
    value === undefined || isHeld ? [] : [{ name, label, value }],
  );

const hostsOf = ({ server }: PlannedServer): string[] => ("url" in server ? [new URL(server.url).host] : []);

export const missingSecretsOf = (
  { commandLine }: Context,
  planned: PlannedServer,
): { name: string; command: string }[] =>
  planned.secrets
    .filter(({ value, isHeld }) => value === undefined && !isHeld)
    .map(({ name }) => ({
      name,
      command: commandLine("vault", "set", name, ...hostsOf(planned).flatMap((host) => ["--host", host])),
    }));

/** What is known to stand in the way before anything is started. */
export function obstacleTo(
  context: Context,
  planned: PlannedServer,
  { overwrite }: ImportOptions,
): Obstacle | undefined {
  if (planned.clashes && !overwrite) {
    return {
      reason: `An upstream named ${planned.name} is here already, with other settings or secrets.`,
      fix: "Add --overwrite to replace it, or rename the entry.",
    };
  }
  // A server may list its tools to anyone, and ask for the login only at a call.
  if (planned.login && !planned.auth && "url" in planned.server && !planned.server.headers?.authorization)
    return {
      reason: "It needs a login with the client id and scopes of its entry.",
      ...loginFix(context, planned),
    };
  const missing = missingSecretsOf(context, planned);
  if (missing.length === 0) return undefined;
  const labels = planned.secrets
    .filter(({ name }) => missing.some((secret) => secret.name === name))
    .map(({ label }) => label);
  return {
    reason: `It needs a value for ${labels.join(" and ")}, which neither its file nor this shell holds.`,
    fix: `Run ${missing.map(({ command }) => `\`${command}\``).join(" and ")}, then this command again.`,
  };
}

/** Imports the servers side by side. One that fails leaves nothing behind, and stops no other. */
export async function importServers(
  context: Context,
  journal: Journal,
  servers: PlannedServer[],
  options: ImportOptions,
): Promise<Outcome[]> {
  const waiting = new Set(servers.map(({ name }) => name));
  const show = (): void =>
    context.output.progress(
      `Imported ${servers.length - waiting.size} of ${servers.length}. Waiting for ${[...waiting].join(", ")}`,
    );
  const timer = setInterval(show, process.stderr.isTTY ? 250 : 5000);
  const slots = new Semaphore(MAX_AT_ONCE);
  const attempt = async (planned: PlannedServer): Promise<Outcome> => {
    const why = obstacleTo(context, planned, options);
    const outcome = why ? { planned, why } : await importOne(context, journal, planned, options);
    waiting.delete(planned.name);
    return outcome;
  };
  const all = servers.map((planned) => slots.run(new AbortController().signal, () => attempt(planned)));
  return Promise.all(all).finally(() => clearInterval(timer));
}

async function importOne(
  context: Context,
  journal: Journal,
  planned: PlannedServer,
  options: ImportOptions,
): Promise<Outcome> {
  const { name, identity, likeness, entries, server, auth, tools, timeoutMs, secrets, held } = planned;
  const { pin, tier, ontology, perCaller } = options;
  const remember = (): void => {
    const vaultNames = secrets.map((secret) => secret.name);
    const hasImpliedFolder =
      entries.every(({ converted, project }) => !project || converted?.hasImpliedFolder) &&
      entries.some(({ project }) => project);
    const earlier = held && !planned.clashes ? journal.records.imported[name] : undefined;
    journal.records.imported[name] = { hasImpliedFolder, ...earlier, identity, vaultNames, likeness, tools };
    journal.save();
  };
  const hadFilter = Object.values(journal.records.imported[name]?.tools ?? {}).length > 0;
  if (!held) remember();
  try {
    for (const secret of newSecretsOf(planned)) {
      await context.client.call("VAULT_SET", {
        name: secret.name,
        value: secret.value,
        hosts: hostsOf(planned),
      });
      const [stored] = (await context.client.call("VAULT_LIST", { name: secret.name })).secrets;
      journal.records.stored[secret.name] = stored && {
        identity: secretIdentity(journal, entries[0]?.entry.name ?? "", server, secret),
        updated_at: stored.updated_at,
      };
    }
    // A filter that the owner has given by hand stays.
    const isReplacing = planned.clashes || hadFilter;
    const gainsLogin = held?.auth === null && auth !== undefined && !planned.clashes;
    const {
      ok: _ok,
      receipt: _receipt,
      ...imported
    } = await context.client.call("DIR_IMPORT_MCP", {
      name,
      auth,
      pin,
      tier,
      ontology,
      exclude_tools: tools.exclude_tools ?? (isReplacing ? [] : undefined),
      include_tools: tools.include_tools
        ? [...tools.include_tools, ...OFFER_TARGETS]
        : isReplacing
          ? null
          : undefined,
      timeout_ms: timeoutMs,
      machine: planned.machine ?? ("command" in server ? options.machine : undefined),
      server: perCaller ? { ...server, sessions: "per_caller" } : server,
      overwrite: options.overwrite || gainsLogin || undefined,
    });
    remember();
    planned.imported = imported;
    return { planned, imported };
  } catch (error) {
    // If the server has gone, its first failure is the one to report.
    await undoImport(context, planned).catch(() => {});
    return {
      planned,
      why: { ...obstacleFrom(error), ...startAdvice(error), ...loginAdvice(context, planned, error) },
    };
  }
}

/** Removes what the import of this server added. */
export async function undoImport(
  context: Context,
  planned: PlannedServer,
  withUpstream = false,
): Promise<void> {
  if (planned.held && !planned.clashes) return;
  if (withUpstream) await ignoreNotFound(context.client.call("DIR_UPSTREAM_DELETE", { name: planned.name }));
  for (const { name } of newSecretsOf(planned))
    await ignoreNotFound(context.client.call("VAULT_DELETE", { name }));
}

/** Waits for a removal, for which it is no failure that the thing is already gone. */
export async function ignoreNotFound(removal: Promise<unknown>): Promise<void> {
  await removal.catch((error: unknown) => {
    if (!(error instanceof GrammarError && error.code === "not_found")) throw error;
  });
}

/** The server's own advice is for the caller of a row, and here there is only an entry. */
function startAdvice(error: unknown): { fix: string } | undefined {
  const fix = error instanceof GrammarError ? error.fix : "";
  if (fix.startsWith("Ask the owner to install"))
    return { fix: "Install it, or write its full path in the entry, and run this command again." };
  if (fix.startsWith("Ask the owner to create"))
    return { fix: "Make that folder, or remove the entry if its project is gone." };
  return undefined;
}

function loginAdvice(context: Context, planned: PlannedServer, error: unknown): { fix: string } | undefined {
  const { server, auth } = planned;
  if (!("url" in server && error instanceof GrammarError)) return undefined;
  if (error.details.status !== 401) return undefined;
  if (server.headers?.authorization || auth?.startsWith("basic:"))
    return { fix: "It refused the entry's credentials. Correct them, and run this command again." };
  return loginFix(context, planned);
}

function loginFix(
  { commandLine }: Context,
  { name, server, login }: PlannedServer,
): { fix: string } | undefined {
  if (!("url" in server)) return undefined;
  const address = server.url.includes("${") ? new URL(server.url).origin : server.url.replaceAll("$$", "$");
  return {
    fix: `Log in with \`${commandLine("login", vaultWord(name), "--resource", address, ...loginFlagsOf(login))}\`, then run this command again.`,
  };
}
