import type { HiddenValue } from "../../features/import/mcp/secret-extractor.js";
import { canonicalJson } from "../../kernel/hash.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import type { ServerFields } from "../../kernel/syntax/mcp-server.js";
import { hostMatches } from "../../kernel/vault/hosts.js";
import { type Converted, rowFieldsOf } from "./convert/convert.js";
import type { Found } from "./find.js";
import { type ExistingUpstream, type Inventory, vaultNamesOf } from "./inventory.js";
import type { Journal } from "./journal.js";

const MAX_NAME_CHARS = 28;

/** One server, however many clients name it, with the names that it gets here. */
export interface PlannedServer {
  name: string;
  identity: string;
  entries: Found[];
  server: ServerFields;
  auth?: string;
  tools: Converted["tools"];
  timeoutMs?: number;
  secrets: (HiddenValue & { name: string; isHeld: boolean })[];
  /** The upstream that has this name now. */
  held?: ExistingUpstream;
  /** That upstream is another server. */
  clashes: boolean;
}

export const vaultWord = (text: string): string =>
  text
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toUpperCase()
    .match(/[A-Z\d]+/g)
    ?.join("_")
    .replace(/^\d/, "MCP_$&") ?? "KEY";

function providerWord(name: string): string {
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

/** The fields that identify a server, without those in which two clients may differ about the same one. */
function reachOf(server: object | Json): JsonObject {
  const { transport: _transport, sessions: _sessions, ...reach } = server as JsonObject;
  return reach;
}

/**
 * Gives each distinct server a provider and vault names. With `keepNames`, a server whose name another upstream
 * has clashes with it; without, it gets the next free name.
 */
export async function assignNames(
  found: Found[],
  inventory: Inventory,
  journal: Journal,
  keepNames: boolean,
): Promise<PlannedServer[]> {
  const groups = new Map<string, { converted: Converted; entries: Found[] }>();
  for (const item of found) {
    if (!item.converted) continue;
    const { server, basic, tools, secrets } = item.converted;
    const values = secrets.map(({ label, value }) => value ?? [label]);
    const identity = journal.identify({ server: reachOf(server), basic, tools, values });
    const group = groups.get(identity) ?? { converted: item.converted, entries: [] };
    groups.set(identity, group);
    group.entries.push(item);
  }
  const known = new Map(
    [...groups].map(([identity, { converted }]) => [
      identity,
      heldAs(identity, converted, inventory, journal),
    ]),
  );
  const providers = new Set([...known.values()].map((same) => same?.held.name));
  const claimed = new Set<string>();
  const planned: PlannedServer[] = [];
  for (const [identity, { converted, entries }] of groups) {
    const same = known.get(identity);
    const name =
      same?.held.name ?? (await freeProvider(entries[0]?.entry.name ?? "", providers, inventory, keepNames));
    providers.add(name);
    const held = inventory.upstreams.find((upstream) => upstream.name === name);
    const secrets = converted.secrets.map((secret, index) => {
      const vaultName = same?.vaultNames[index] ?? freeVaultName(name, secret, claimed, inventory);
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
    const login = vaultWord(name);
    const hosts = inventory.secrets.find((entry) => entry.name === login && entry.login)?.hosts ?? [];
    const canLogIn =
      "url" in server &&
      !server.headers?.authorization &&
      hosts.some((host) => hostMatches(host, new URL(server.url)));
    planned.push({
      ...{ name, identity, entries, secrets, held, tools: converted.tools },
      server: same ? (same.held.server as ServerFields) : server,
      auth: same?.held.auth ?? auth ?? (canLogIn ? `oauth:${login}` : undefined),
      timeoutMs: Math.max(...entries.map((item) => item.converted?.timeoutMs ?? 0)) || undefined,
      clashes: held !== undefined && !same,
    });
  }
  return planned;
}

function heldAs(
  identity: string,
  converted: Converted,
  { upstreams }: Inventory,
  journal: Journal,
): { held: ExistingUpstream; vaultNames: string[] } | undefined {
  const isSimple =
    converted.secrets.length === 0 && !converted.tools.include_tools && !converted.tools.exclude_tools;
  for (const held of upstreams) {
    const record = Object.hasOwn(journal.records.imported, held.name)
      ? journal.records.imported[held.name]
      : undefined;
    if (record ? record.identity !== identity : !isSimple) continue;
    const vaultNames = record?.vaultNames ?? [];
    const { server } = rowFieldsOf(converted, vaultNames);
    if (canonicalJson(reachOf(server)) === canonicalJson(reachOf(held.server))) return { held, vaultNames };
  }
  return undefined;
}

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
