import { GrammarError } from "../../../kernel/errors.js";
import type { RowDraft, Tier } from "../../../kernel/row.js";
import { formatDocBlock } from "../../../kernel/syntax/doc-block.js";
import { methodNamed, parseHttpTemplate, slotsOfRequest } from "../../../kernel/syntax/http-template.js";
import { formatTag } from "../../../kernel/syntax/tags.js";
import { hostMatches } from "../../../kernel/vault/hosts.js";
import { effectOfCommand } from "../effect/weigh.js";
import type { Destination, MergeOptions } from "../merge.js";
import { ontologyOf } from "../openapi/description.js";
import { addressOf, pathTemplate } from "./address.js";
import { bodyOf } from "./body.js";
import { badCommand, Credentials } from "./credentials.js";
import { Draft, describeDraft } from "./draft.js";
import { dropCacheConditions, headersOf, placeHeaders } from "./headers.js";
import { type CurlCommand, readOptions } from "./options.js";
import { splitCommand } from "./shell.js";

const MOST_COMMAND_CHARS = 100_000;
const MOST_ARGUMENTS = 200;
/** In order of precedence. */
const METHOD_BY_FLAG = [
  ["head", "HEAD"],
  ["get", "GET"],
  ["upload-file", "PUT"],
] as const;

export interface CurlOptions {
  key: string;
  what?: string;
  provider?: string;
  ontology?: string;
  tier?: Tier;
}

interface CurlConversion {
  row: RowDraft;
  host: string;
  /** Every vault name that the row uses, with its value if the command held one. */
  secrets: { name: string; value?: string }[];
  notes: string[];
}

/** Makes a row of a command: pasted text, or words that a shell has already split. */
export function convertCurl(pasted: string | string[], options: CurlOptions): CurlConversion {
  if ([pasted].flat().join(" ").length > MOST_COMMAND_CHARS)
    throw badCommand(
      `The command is longer than ${MOST_COMMAND_CHARS} characters.`,
      "Shorten its body: it is only an example.",
    );
  const { words, notes } = typeof pasted === "string" ? splitCommand(pasted) : { words: pasted, notes: [] };
  const command = readOptions(words);
  const credentials = new Credentials(options.key);
  // The first pass only collects the secrets, so that the second also replaces one that appears earlier under
  // a harmless name.
  rowOf(command, new Draft(credentials), options);
  const draft = new Draft(credentials);
  const { row, host, names } = rowOf(command, draft, options);
  const secrets = names.map((name) => ({ name, value: credentials.values.get(name) }));
  return { row, host, secrets, notes: [...new Set([...notes, ...command.notes, ...draft.notes])] };
}

function methodOf({ method, flags, data, forms, readsFile }: CurlCommand): string {
  const sendsBody = forms.length > 0 || readsFile || (data !== undefined && !flags.has("get"));
  const byFlag = METHOD_BY_FLAG.find(([flag]) => flags.has(flag))?.[1];
  const chosen = methodNamed(method ?? byFlag ?? (sendsBody ? "POST" : "GET"));
  if (chosen === undefined)
    throw badCommand("--request names a method that a row cannot send.", "Give one word other than CONNECT.");
  if (sendsBody && flags.has("get"))
    throw badCommand(
      "-G cannot move a file or a --form to the query.",
      "Write each value with -d, or leave out -G.",
    );
  if (sendsBody && flags.has("head"))
    throw badCommand(
      "-I cannot be given with a body.",
      "Add -G to send the data as a query, or leave out -I.",
    );
  return chosen;
}

function rowOf(
  command: CurlCommand,
  draft: Draft,
  options: CurlOptions,
): { row: RowDraft; host: string; names: string[] } {
  const { key, what, provider, ontology, tier = "standard" } = options;
  const method = methodOf(command);
  const address = addressOf(command, draft);
  const { origin, host } = address.origin;
  const movesData = command.flags.has("get");
  const path = pathTemplate(address.path, draft);
  const query = draft.pairs(
    [address.query, (movesData && command.data) || "", ...command.query].join("&"),
    "query",
  );
  const headers = headersOf(command);
  dropCacheConditions(headers, method, draft);
  const body = movesData ? undefined : bodyOf(command, headers.get("content-type"), draft);
  if (body) headers.set("content-type", body.contentType);
  const { auth, fixed } = placeHeaders(headers, command.user ?? address.user, host, draft);
  if (draft.arguments.length > MOST_ARGUMENTS)
    throw badCommand(
      `The command has more than ${MOST_ARGUMENTS} arguments.`,
      "Leave out those that are not needed.",
    );

  const { schema, args, example } = describeDraft(draft);
  const plainPath = path.replace(
    /\$(\$)|\$\{(\w+)\}/g,
    (_, dollar, slot) => dollar ?? `{${schema["x-arg-order"][slot - 1] ?? slot}}`,
  );
  const block = formatDocBlock({
    WHAT: what?.replace(/\s+/g, " ").trim() || `Send ${method} ${plainPath} to ${host}.`,
    WHEN_TO_USE: `you need ${method} ${plainPath} of the API at ${host}.`,
    ARGS: args,
    EX: formatTag(key, example),
    TESTS: "a status of 2xx.",
  });
  const target = `${method} ${origin}${path}${query && `?${query}`}`;
  const row: RowDraft = {
    key,
    type: "http",
    target,
    content: [block, body?.template].filter(Boolean).join("\n"),
    auth,
    input_schema: {
      ...schema,
      "x-headers": Object.keys(fixed).length > 0 ? fixed : undefined,
      "x-body-type": body?.bodyType,
    },
    ontology: ontology ?? ontologyOf({ method, path: plainPath, definition: {}, pathItem: {} }),
    provider,
    tier,
    timeout_ms: command.timeoutMs,
  };
  const slots = slotsOfRequest(parseHttpTemplate(target, body?.template.trim() ?? "", auth));
  return {
    row: { ...row, effect: effectOfCommand(row) },
    host,
    names: [...new Set(slots.flatMap((slot) => ("secret" in slot ? slot.secret : [])))],
  };
}

type PlannedSecret = {
  name: string;
  hosts: string[];
  state: "stored" | "replaced" | "kept" | "missing";
};

/** Writes a command's row, and moves its credentials to the vault. */
export async function storeCurl(
  destination: Destination,
  options: MergeOptions,
  conversion: CurlConversion,
): Promise<{ replaced: boolean; secrets: PlannedSecret[] }> {
  const { row } = conversion;
  const { key } = row;
  const current = await destination.row(key);
  const secrets = await planSecrets(destination, conversion);
  const taken = [
    ...(current ? [`the row ${key}`] : []),
    ...secrets.filter(({ state }) => state === "replaced").map(({ name }) => `the vault's ${name}`),
  ];
  if (taken.length > 0 && !options.overwrite) {
    throw new GrammarError(
      "exists",
      `This would replace ${taken.join(" and ")}. Nothing was written.`,
      "Choose another --key, or add --overwrite. To keep a vault value, write its $NAME in the command.",
    );
  }
  // The row goes first, so that one which is refused leaves the vault as it was.
  if (options.dryRun) await checkRow(destination, row);
  else {
    await destination.putRow({ ...row, expected_hash: current?.hash });
    for (const [index, { name, value }] of conversion.secrets.entries())
      if (value !== undefined) await destination.setSecret(name, value, secrets[index]?.hosts ?? []);
  }
  return { replaced: current !== undefined, secrets };
}

async function planSecrets(
  destination: Destination,
  { secrets, host, row }: CurlConversion,
): Promise<PlannedSecret[]> {
  if (secrets.length === 0) return [];
  const held = await destination.secrets();
  const address = new URL(`${/https?:/.exec(row.target)?.[0]}//${host}`);
  return secrets.map(({ name, value }) => {
    const allowed = held.find((entry) => entry.name === name)?.hosts;
    // A new value is bound to this host alone, whichever hosts the old value allowed.
    if (value !== undefined) return { name, hosts: [host], state: allowed ? "replaced" : "stored" };
    if (allowed?.some((pattern) => hostMatches(pattern, address)))
      return { name, hosts: allowed, state: "kept" };
    return { name, hosts: [...(allowed ?? []), host], state: "missing" };
  });
}

async function checkRow(destination: Destination, row: RowDraft): Promise<void> {
  const batch = { source: `curl:${row.key}`, rows: [row], overwrite: true, dry_run: true };
  const [skipped] = (await destination.merge(batch)).skipped;
  if (skipped) throw new GrammarError("invalid_row", skipped.reason, "Correct the command or its options.");
}
