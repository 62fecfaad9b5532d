// One server's rules in its client, as the terms of a token.
import { distinctKeys, prefixOf } from "../../../features/import/naming.js";
import { wordsOf } from "../../../features/import/text.js";
import type { JsonObject } from "../../../kernel/json.js";
import { offerOf } from "../../../kernel/syntax/mcp-offers.js";
import type { Found, Obstacle } from "../find.js";
import type { PlannedServer } from "../naming.js";
import { DECISIONS, type Decision, matches, type Rule, type Rulebook, type SpecialRule } from "./rule.js";
import { rulesOf } from "./rulebooks.js";

/** Each list holds scope terms. */
export interface Access {
  scope: string[];
  /** What waits for the owner. */
  approve: string[];
  /** What the client is to run without asking, and would not by its own rules. */
  allowed: string[];
}

export interface Carried extends Access {
  provider: string;
  /** The rows that it reaches, and those among them that are `allowed`. */
  keys: string[];
  allowedKeys: string[];
  /** The client's rules that led to this. */
  rules: Rule[];
}

export type Tool = { name: string; key: string; annotations: JsonObject; asksUser?: boolean };

/** Stands for the tools that no rule names, and for those that the server adds later. */
export const ANY_OTHER: Tool = { name: "\0", key: "", annotations: {} };
const DISPATCH: Tool = {
  name: "DISPATCH",
  key: "",
  annotations: { readOnlyHint: false, destructiveHint: true },
};
const DISPATCH_READ: Tool = { name: "DISPATCH_READ", key: "", annotations: { readOnlyHint: true } };

const SCRIPT_RUN: Tool = { ...DISPATCH, name: "SCRIPT_RUN" };

const dispatchersOf = ({ annotations }: Tool): Tool[] =>
  annotations.readOnlyHint === true ? [DISPATCH, DISPATCH_READ] : [DISPATCH];

/** The tool as a short list shows its row, with only the hints that a row keeps. */
const asListed = ({
  key,
  annotations: { readOnlyHint = false, destructiveHint = !readOnlyHint },
}: Tool): Tool => ({
  name: key,
  key,
  annotations: { readOnlyHint, destructiveHint },
});

const STAY = "Go on using it from its client.";
const strictness = (decision: Decision): number => DECISIONS.indexOf(decision);
export const rowTerm = ({ key }: Pick<Tool, "key">): string => `row:${key}`;
export const exceptTerm = (tool: Pick<Tool, "key">): string => `except:${rowTerm(tool)}`;

export function unreached(provider: string): Carried {
  const scope = [`provider:${provider}`, `except:provider:${provider}`];
  return { provider, scope, approve: [], allowed: [], keys: [], allowedKeys: [], rules: [] };
}

/** The tools that a client's rules name in full. */
export function namedTools({ source, entry }: Found, rules: Pick<Rule, "pattern" | "server">[]): string[] {
  const start = rulesOf(source.client).toolName(entry.name, "");
  return rules.flatMap(({ pattern, server = entry.name }) =>
    server === entry.name &&
    typeof pattern === "string" &&
    pattern.startsWith(start) &&
    !pattern.includes("*")
      ? pattern.slice(start.length)
      : [],
  );
}

/** The rule that decides about a tool, by the name that its server has in the client. */
export function ruleFor(
  { source }: Pick<Found, "source">,
  { rules }: Rulebook,
  server: string,
  { name, annotations }: Pick<Tool, "name" | "annotations">,
): Rule | undefined {
  const fullName = rulesOf(source.client).toolName(server, name);
  return rules.find((rule) => matches(rule, server, fullName) && (rule.hints?.(annotations) ?? true));
}

/** What the client does now about a call of one of its entry's tools. */
export function decisionOn(item: Found, book: Rulebook, tool: Tool): Decision {
  const { include_tools, exclude_tools } = item.converted?.tools ?? {};
  if (include_tools?.includes(tool.name) === false || exclude_tools?.includes(tool.name)) return "deny";
  const decision = ruleFor(item, book, item.entry.name, tool)?.decision ?? "prompt";
  return tool.asksUser && decision !== "deny" ? "ask" : decision;
}

export function specialRuleOn(
  { source, entry }: Found,
  book: Rulebook,
  tools: Tool[],
): SpecialRule | undefined {
  const { toolName } = rulesOf(source.client);
  return book.special.find((rule) =>
    tools.some(({ name }) => matches(rule, entry.name, toolName(entry.name, name))),
  );
}

/** What the server has listed, and the other tools that the client names, under the keys that they would get. */
function toolsOf(item: Found, planned: PlannedServer, book: Rulebook): { listed: Tool[]; foreseen: Tool[] } {
  const { toolName } = rulesOf(item.source.client);
  const { listed: all = [], asks_user = [] } = planned.imported ?? {};
  const listed = all
    .filter(({ name }) => !offerOf(name))
    .map((tool) => ({
      ...tool,
      asksUser: item.source.client === "claude-code" && asks_user.includes(tool.key),
    }));
  const { include_tools = [], exclude_tools = [] } = item.converted?.tools ?? {};
  const known = new Set(listed.map(({ name }) => toolName("", name)));
  const names = [...include_tools, ...exclude_tools, ...namedTools(item, [...book.rules, ...book.special])];
  const keys = distinctKeys(
    prefixOf(planned.name),
    [...new Set(names)].filter((name) => !known.has(toolName("", name)) && wordsOf(name).length > 0),
    {
      wordsOf,
      identityOf: (name) => `${planned.name} ${name}`,
      isTaken: (key) => all.some((tool) => tool.key === key),
    },
  );
  return { listed, foreseen: [...keys].map(([name, key]) => ({ name, key, annotations: {} })) };
}

/**
 * Compares what the client decides about each tool now with what it will decide about our entry's tools, and makes
 * up the difference. `ours` has the rules that will hold for that entry, whose name is `entry`.
 */
export function carry(
  item: Found,
  planned: PlannedServer,
  { book, ours, entry }: { book: Rulebook; ours: Rulebook; entry: string },
): Carried | Obstacle {
  const { toolName, allow } = rulesOf(item.source.client);
  const server = item.entry.name;
  const { listed, foreseen } = toolsOf(item, planned, book);
  const every = [...listed, ...foreseen, ANY_OTHER];
  const special = specialRuleOn(item, book, every);
  if (special)
    return {
      reason: `${special.file} has ${special.what} that goes by its name or its tools' names.`,
      fix: STAY,
    };

  const before = (tool: Tool): Decision => decisionOn(item, book, tool);
  const loosest = (ways: Tool[]): number =>
    Math.min(...ways.map((way) => strictness(ruleFor(item, ours, entry, way)?.decision ?? "prompt")));
  const isHeld = (tool: Tool): boolean =>
    !isDenied(tool) &&
    strictness(before(tool)) > loosest([...dispatchersOf(tool), SCRIPT_RUN, asListed(tool)]);
  const isDenied = (tool: Tool): boolean => before(tool) === "deny";
  const isAllowed = (tool: Tool): boolean => before(tool) === "allow";
  const present = planned.imported ? listed : foreseen;
  const reached = present.filter((tool) => !isDenied(tool));

  const start = toolName(server, "");
  const wildcards = book.rules.filter(
    (rule) =>
      rule.file &&
      (rule.server ?? server) === server &&
      mayMatchSome(rule, start) &&
      (rule.hints || !matches(rule, server, toolName(server, ANY_OTHER.name))),
  );
  if (isDenied(ANY_OTHER) && reached.length === 0 && (planned.imported || wildcards.length === 0))
    return unreached(planned.name);

  const general = ruleFor(item, ours, entry, DISPATCH);
  const blocker = ours.offIn({ name: entry }) ?? (general?.decision === "deny" ? general.file : undefined);
  if (blocker)
    return { reason: `${blocker} would keep the client from using the entry ${entry}.`, fix: STAY };
  const needsGrant = [...reached, ANY_OTHER].some(
    (tool) => isAllowed(tool) && loosest(dispatchersOf(tool)) > 0,
  );
  if (needsGrant && (!allow || ours.lockedBy || general?.decision === "ask")) {
    const file =
      ours.lockedBy ?? every.filter(isAllowed).map((tool) => ruleFor(item, book, server, tool)?.file)[0];
    return {
      reason: `Its client runs tools of it without asking, and by ${file} would ask about ours.`,
      fix: STAY,
    };
  }

  // A tool that comes later may fall under a rule, so such a token names the tools that there are.
  const isClosed =
    isDenied(ANY_OTHER) ||
    wildcards.some(({ decision }) => decision === "deny" || decision === "ask") ||
    (isHeld(ANY_OTHER) && !reached.every(isHeld));
  const offers = planned.imported?.listed.filter(({ name }) => offerOf(name)) ?? [];
  const provider = `provider:${planned.name}`;
  const namesRows =
    isClosed && (planned.imported !== undefined || (isDenied(ANY_OTHER) && reached.length > 0));
  const named = [...listed, ...foreseen];
  const covered = namesRows ? reached : named.filter((tool) => !isDenied(tool));
  const allowed =
    isAllowed(ANY_OTHER) && !namesRows
      ? [provider, ...covered.filter((tool) => !isAllowed(tool)).map(exceptTerm)]
      : reached.filter(isAllowed).map(rowTerm);
  const deciding = every.flatMap((tool) => ruleFor(item, book, server, tool) ?? []);
  return {
    provider: planned.name,
    scope: [
      ...(namesRows ? [...reached, ...offers].map(rowTerm) : [provider]),
      ...named.filter(isDenied).map(exceptTerm),
    ],
    approve:
      isHeld(ANY_OTHER) && !isClosed
        ? [provider, ...offers.map(exceptTerm)]
        : covered.filter(isHeld).map(rowTerm),
    allowed: needsGrant ? allowed : [],
    keys: reached.map(({ key }) => key),
    allowedKeys: needsGrant ? reached.filter(isAllowed).map(({ key }) => key) : [],
    rules: [...new Set([...deciding, ...wildcards])].filter(
      ({ file, decision }) => file && decision !== "prompt",
    ),
  };
}

/** Whether a rule with a wildcard could match a name that starts so. */
function mayMatchSome({ pattern }: Rule, start: string): boolean {
  if (typeof pattern !== "string") return true;
  const [head = "", ...rest] = pattern.split("*");
  return rest.length > 0 && (head.startsWith(start) || start.startsWith(head));
}
