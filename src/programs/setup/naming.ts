import type { HiddenValue } from "../../features/import/mcp/secret-extractor.js";
import type { RowResult } from "../../kernel/capability.js";
import { canonicalJson } from "../../kernel/hash.js";
import type { ServerFields } from "../../kernel/syntax/mcp-server.js";
import { hostMatches } from "../../kernel/vault/hosts.js";
import { rowFieldsOf } from "./convert/convert.js";
import { fitsLogin, type LoginTerms } from "./convert/login.js";
import type { Found } from "./find.js";
import { type ExistingUpstream, type Inventory, vaultNamesOf } from "./inventory.js";
import type { Imported, Journal } from "./journal.js";
import {
  folderOf,
  type Group,
  groupsOf,
  identifyingFields,
  looseIdentifyingFields,
  type ToolFilter,
  valuesOf,
  widestFilter,
} from "./sameness.js";

const MAX_NAME_CHARS = 28;

/** One server, however many clients name it, with the names that it gets here. */
export interface PlannedServer {
  name: string;
  identity: string;
  likeness?: string;
  entries: Found[];
  server: ServerFields;
  auth?: string;
  /** Where it runs, if it is a program and that is not the server's own computer. */
  machine?: string;
  tools: ToolFilter;
  login?: LoginTerms;
  timeoutMs?: number;
  secrets: (HiddenValue & { name: string; isHeld: boolean })[];
  /** The upstream that has this name now. */
  held?: ExistingUpstream;
  /** That upstream is another server. */
  clashes: boolean;
  /** Once it has answered. */
  imported?: RowResult<"DIR_IMPORT_MCP">;
}

export const vaultWord = (text: string): string =>
  text
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toUpperCase()
    .match(/[A-Z\d]+/g)
    ?.join("_")
    .replace(/^\d/, "MCP_$&") ?? "KEY";

export function providerWord(name: string): string {
  const words = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? ["server"];
  return (
    words
      .join("-")
      .replace(/^\d/, "mcp-$&")
      .slice(-MAX_NAME_CHARS)
      .replace(/^[^a-z]+/, "") || "server"
  );
}

/**
 * Gives each distinct server a provider and vault names. With `keepNames`, a server whose name another upstream
 * has clashes with it; without, it gets the next free name. `machine` is this computer, on a server that others use too.
 */
export async function assignNames(
  found: Found[],
  inventory: Inventory,
  journal: Journal,
  keepNames: boolean,
  machine?: string,
): Promise<PlannedServer[]> {
  const groups = groupsOf(found, journal).map((group) => {
    const { server, basic, login } = group.converted;
    const tools = widestFilter(group.entries.map((item) => item.converted?.tools ?? {}));
    const values = valuesOf(group.converted);
    const identity = journal.identify({ server: identifyingFields(server), basic, login, tools, values });
    return {
      ...group,
      tools,
      identity,
      same: heldAs({ ...group, identity, tools }, inventory, journal, machine),
    };
  });
  const providers = new Set(groups.map(({ same }) => same?.held.name));
  const claimed = new Set<string>();
  const planned: PlannedServer[] = [];
  for (const { converted, entries, same, ...group } of groups) {
    const written = entries[0]?.entry.name ?? "";
    const name = same?.held.name ?? (await freeProvider(written, providers, inventory, keepNames));
    providers.add(name);
    const held = inventory.upstreams.find((upstream) => upstream.name === name);
    const secrets = converted.secrets.map((secret, index) => {
      const vaultName =
        same?.record?.vaultNames[index] ??
        storedName(secretIdentity(journal, written, converted.server, secret), inventory, journal) ??
        freeVaultName(name, secret, claimed, inventory);
      claimed.add(vaultName);
      return {
        ...secret,
        name: vaultName,
        isHeld: inventory.secrets.some((entry) => entry.name === vaultName),
      };
    });
    const { server, auth } = rowFieldsOf(
      converted,
      secrets.map((secret) => secret.name),
    );
    const longest = (field: "timeoutMs" | "startSeconds"): number | undefined =>
      Math.max(...entries.map((item) => item.converted?.[field] ?? 0)) || undefined;
    // Clients that have moved in go on needing their tools.
    const isShared = !keepNames || journal.records.setup.upstreams.some((moved) => moved.name === name);
    const earlierTools = isShared ? same?.record?.tools : undefined;
    const start_seconds = longest("startSeconds");
    planned.push({
      ...{ name, entries, secrets, held, login: converted.login },
      machine: "command" in server ? machine : undefined,
      identity: same?.record?.identity ?? group.identity,
      likeness: same?.record ? same.record.likeness : group.likeness,
      tools: earlierTools ? widestFilter([group.tools, earlierTools]) : group.tools,
      server: same
        ? (same.held.server as ServerFields)
        : { ...server, ...(start_seconds && { start_seconds }) },
      auth: same?.held.auth ?? auth ?? loginFor(name, server, converted.login, inventory),
      timeoutMs: longest("timeoutMs"),
      clashes: held !== undefined && !same,
    });
  }
  return planned;
}

function loginFor(
  provider: string,
  server: ServerFields,
  terms: LoginTerms | undefined,
  { secrets }: Inventory,
): string | undefined {
  if (!("url" in server) || server.headers?.authorization) return undefined;
  const {
    name,
    login,
    hosts = [],
  } = secrets.find((entry) => entry.name === vaultWord(provider) && entry.login) ?? {};
  const fits =
    login && fitsLogin(login, terms) && hosts.some((host) => hostMatches(host, new URL(server.url)));
  return fits ? `oauth:${name}` : undefined;
}

function heldAs(
  { identity, likeness, converted, tools }: Group & { identity: string; tools: ToolFilter },
  { upstreams }: Inventory,
  { records: { imported } }: Journal,
  machine: string | undefined,
): { held: ExistingUpstream; record?: Imported } | undefined {
  const isSimple =
    converted.secrets.length === 0 && !converted.login && !tools.include_tools && !tools.exclude_tools;
  const alike = upstreams.flatMap((held) => {
    const record = Object.hasOwn(imported, held.name) ? imported[held.name] : undefined;
    if (record ? record.identity !== identity && record.likeness !== likeness : !isSimple) return [];
    // Another computer's has that one's files, and goes when its setup is undone.
    if (!record && (machine || held.machine)) return [];
    if (machine && "command" in converted.server && held.machine !== machine) return [];
    const { server } = rowFieldsOf(converted, record?.vaultNames ?? []);
    return canonicalJson(looseIdentifyingFields(server)) ===
      canonicalJson(looseIdentifyingFields(held.server))
      ? { held, record }
      : [];
  });
  const folder = folderOf(converted.server);
  return (
    alike.find(({ held }) => folderOf(held.server) === folder) ??
    alike.find(({ record }) => folder === undefined && record?.hasImpliedFolder)
  );
}

/** The same value, under the same names and for the same host. */
export const secretIdentity = (
  journal: Journal,
  entryName: string,
  server: ServerFields,
  { label, value }: HiddenValue,
): string =>
  journal.identify([
    providerWord(entryName),
    "url" in server ? new URL(server.url).host : null,
    label,
    value ?? null,
  ]);

/** The vault name that an earlier import gave this secret, unless it has been set again since. */
const storedName = (identity: string, { secrets }: Inventory, { records }: Journal): string | undefined =>
  secrets.find(({ name, updated_at }) => {
    const stored = records.stored[name];
    return stored?.identity === identity && stored.updated_at === updated_at;
  })?.name;

/** A provider that other rows have is passed over, since a token for it would reach those too. */
async function freeProvider(
  written: string,
  taken: Set<string | undefined>,
  inventory: Inventory,
  keepNames: boolean,
): Promise<string> {
  let base = providerWord(written);
  for (let count = 1; ; count++) {
    const name = count === 1 ? base : `${base}-${count}`;
    if (taken.has(name)) continue;
    if (inventory.upstreams.some((upstream) => upstream.name === name)) {
      if (keepNames) return name;
    } else if (!(await inventory.hasRowsOf(name))) return name;
    else if (count === 1 && !base.endsWith("-mcp")) [base, count] = [`${base}-mcp`, 0];
  }
}

/** A new value never replaces a stored one. A secret without a value may take a name that the user has set since. */
function freeVaultName(
  provider: string,
  { label, value }: HiddenValue,
  claimed: Set<string>,
  inventory: Inventory,
): string {
  const [prefix, word] = [vaultWord(provider), vaultWord(label)];
  const base = (word.startsWith(`${prefix}_`) ? word : `${prefix}_${word}`).slice(0, 58);
  const others = inventory.upstreams.filter(({ name }) => name !== provider).flatMap(vaultNamesOf);
  const taken = [
    ...claimed,
    ...others,
    ...(value === undefined ? [] : inventory.secrets.map(({ name }) => name)),
  ];
  return firstFree(base, "_", taken);
}

export function firstFree(base: string, separator: string, taken: string[]): string {
  for (let count = 1; ; count++) {
    const name = count === 1 ? base : `${base}${separator}${count}`;
    if (!taken.includes(name)) return name;
  }
}
