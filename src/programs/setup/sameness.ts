// When entries of several clients are one server.
import type { Json, JsonObject } from "../../kernel/json.js";
import type { Converted } from "./convert/convert.js";
import type { Found } from "./find.js";
import type { Journal } from "./journal.js";

export type ToolFilter = Converted["tools"];

/** `converted` is the entry that the server is made from. */
export type Group = { likeness: string; converted: Converted; entries: Found[] };

/** The fields that identify a server, without those in which two clients may differ about the same one. */
export function identifyingFields(server: object | Json): JsonObject {
  const {
    transport: _transport,
    sessions: _sessions,
    start_seconds: _start,
    sandbox: _sandbox,
    ...fields
  } = server as JsonObject;
  return fields;
}

/** As `identifyingFields`, less the folder and the flag that only keeps npx from asking. */
export function looseIdentifyingFields(server: object | Json): JsonObject {
  const { cwd: _cwd, ...fields } = identifyingFields(server);
  const [first, ...rest] = Array.isArray(fields.args) ? fields.args : [];
  const isQuiet =
    /(?:^|[\\/])npx(?:\.cmd)?$/.test(String(fields.command)) && (first === "-y" || first === "--yes");
  return isQuiet ? { ...fields, args: rest } : fields;
}

export const folderOf = (server: object | Json): Json | undefined =>
  identifyingFields(server).cwd ?? undefined;

export const valuesOf = ({ secrets }: Converted): Json => secrets.map(({ label, value }) => value ?? [label]);

/**
 * An entry of the user's runs in whichever project is open, so it can share the server of a project's entry that
 * asks for no folder. Two projects never share one, since it may work on its folder.
 */
export function groupsOf(found: Found[], journal: Journal): Group[] {
  const groups: Group[] = [];
  for (const item of found) {
    const { converted } = item;
    if (!converted) continue;
    const { server, basic, login } = converted;
    const likeness = journal.identify({
      server: looseIdentifyingFields(server),
      basic,
      login,
      values: valuesOf(converted),
    });
    const same = groups.find(
      (group) => group.likeness === likeness && folderOf(group.converted.server) === folderOf(server),
    );
    if (same) same.entries.push(item);
    else groups.push({ likeness, converted, entries: [item] });
  }
  return groups.filter((group) => {
    if (folderOf(group.converted.server) !== undefined) return true;
    const [host, second] = groups.filter((other) => other !== group && other.likeness === group.likeness);
    if (!host?.converted.hasImpliedFolder || second) return true;
    host.entries.unshift(...group.entries);
    return false;
  });
}

/** Lets through each tool that any of the filters does. Each client's token then takes away what its own did. */
export function widestFilter(filters: ToolFilter[]): ToolFilter {
  if (filters.length === 1) return filters[0] ?? {};
  const isWanted = (name: string): boolean =>
    filters.some(
      ({ include_tools, exclude_tools }) =>
        include_tools?.includes(name) !== false && !exclude_tools?.includes(name),
    );
  const named = [
    ...new Set(filters.flatMap((filter) => Object.values(filter).flatMap((names) => names ?? []))),
  ].sort();
  if (filters.every(({ include_tools }) => include_tools)) return { include_tools: named.filter(isWanted) };
  const excluded = named.filter((name) => !isWanted(name));
  return excluded.length > 0 ? { exclude_tools: excluded } : {};
}
