import { segment } from "../../client/client.js";
import type { Context } from "../../doors/cli/command.js";
import type { SyncReport } from "../../features/import/mcp/plan.js";
import { GrammarError } from "../../kernel/errors.js";
import { Slots } from "../../util/semaphore.js";
import { type Planned, vaultWord } from "./assign.js";
import { type Why, whyOf } from "./find.js";
import type { Journal } from "./journal.js";

const MOST_AT_ONCE = 8;

export interface ImportTerms {
  pin?: boolean;
  perCaller?: boolean;
  tier?: string;
  ontology?: string;
  overwrite?: boolean;
}

export type Outcome = { planned: Planned; imported?: SyncReport; why?: Why };

/** The vault values that the import has to store. */
export const newSecretsOf = ({ secrets }: Planned): Planned["secrets"] =>
  secrets.filter(({ value, isHeld }) => value !== undefined && !isHeld);

const hostsOf = ({ server }: Planned): string[] => ("url" in server ? [new URL(server.url).host] : []);

export const missingSecretsOf = (
  { commandLine }: Context,
  planned: Planned,
): { name: string; command: string }[] =>
  planned.secrets
    .filter(({ value, isHeld }) => value === undefined && !isHeld)
    .map(({ name }) => ({
      name,
      command: commandLine("vault", "set", name, ...hostsOf(planned).flatMap((host) => ["--host", host])),
    }));

/** What is known to stand in the way before anything is started. */
export function obstacleTo(context: Context, planned: Planned, { overwrite }: ImportTerms): Why | undefined {
  if (planned.clashes && !overwrite) {
    return {
      reason: `An upstream named ${planned.name} is here already, with other settings or secrets.`,
      fix: "Add --overwrite to replace it, or rename the entry.",
    };
  }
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
export async function bringIn(
  context: Context,
  journal: Journal,
  servers: Planned[],
  terms: ImportTerms,
): Promise<Outcome[]> {
  const waiting = new Set(servers.map(({ name }) => name));
  const show = (): void =>
    context.output.progress(
      `Imported ${servers.length - waiting.size} of ${servers.length}. Waiting for ${[...waiting].join(", ")}`,
    );
  const timer = setInterval(show, process.stderr.isTTY ? 250 : 5000);
  const slots = new Slots(MOST_AT_ONCE);
  const attempt = async (planned: Planned): Promise<Outcome> => {
    const why = obstacleTo(context, planned, terms);
    const outcome = why ? { planned, why } : await importOne(context, journal, planned, terms);
    waiting.delete(planned.name);
    return outcome;
  };
  const all = servers.map((planned) => slots.run(new AbortController().signal, () => attempt(planned)));
  return Promise.all(all).finally(() => clearInterval(timer));
}

async function importOne(
  context: Context,
  journal: Journal,
  planned: Planned,
  terms: ImportTerms,
): Promise<Outcome> {
  const { name, identity, server, auth, tools, timeoutMs, secrets, held } = planned;
  const { pin, tier, ontology, perCaller } = terms;
  const remember = (): void => {
    journal.records.imported[name] = { identity, vaultNames: secrets.map((secret) => secret.name) };
    journal.save();
  };
  if (!held) remember();
  try {
    for (const { name, value } of newSecretsOf(planned))
      await context.client.request("PUT", `/api/vault/${name}`, { value, hosts: hostsOf(planned) });
    const gainsLogin = held?.auth === null && auth !== undefined && !planned.clashes;
    const {
      ok: _ok,
      receipt: _receipt,
      ...imported
    } = await context.client.request<SyncReport & { ok: true; receipt: string }>(
      "POST",
      "/api/directory/upstreams",
      {
        ...{
          name,
          auth,
          pin,
          tier,
          ontology,
          exclude_tools: tools.exclude_tools ?? (planned.clashes ? [] : undefined),
          include_tools: tools.include_tools,
          timeout_ms: timeoutMs,
        },
        server: perCaller ? { ...server, sessions: "per_caller" } : server,
        overwrite: terms.overwrite || gainsLogin || undefined,
      },
    );
    if (held) remember();
    return { planned, imported };
  } catch (error) {
    // If the server has gone, its first failure is the one to report.
    await takeBack(context, planned).catch(() => {});
    return {
      planned,
      why: { ...whyOf(error), ...startAdvice(error), ...loginAdvice(context, planned, error) },
    };
  }
}

/** Removes what the import of this server added. */
export async function takeBack(context: Context, planned: Planned, withUpstream = false): Promise<void> {
  if (planned.held && !planned.clashes) return;
  if (withUpstream) await removeIfThere(context, "/api/directory/upstreams", planned.name);
  for (const { name } of newSecretsOf(planned)) await removeIfThere(context, "/api/vault", name);
}

export async function removeIfThere({ client }: Context, route: string, name: string): Promise<void> {
  await client.request("DELETE", `${route}/${segment(name)}`).catch((error: unknown) => {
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

function loginAdvice(
  { commandLine }: Context,
  { name, server, auth }: Planned,
  error: unknown,
): { fix: string } | undefined {
  if (!("url" in server && error instanceof GrammarError)) return undefined;
  if (error.details.status !== 401) return undefined;
  if (server.headers?.authorization || auth?.startsWith("basic:"))
    return { fix: "It refused the entry's credentials. Correct them, and run this command again." };
  const address = server.url.includes("${") ? new URL(server.url).origin : server.url.replaceAll("$$", "$");
  return {
    fix: `Log in with \`${commandLine("login", vaultWord(name), "--resource", address)}\`, then run this command again.`,
  };
}
