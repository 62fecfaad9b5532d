import { canonicalJson, hashJson, sha256 } from "../hash.js";
import { type JsonObject, parseStored, stringifyJson } from "../json.js";
import type { InputSchema, RowDefinition } from "../row.js";
import type { DirectoryRecord } from "../store/schema.js";
import { describeArguments } from "../syntax/args-line.js";
import { curlCommand } from "../syntax/curl.js";
import { type DocBlock, exampleOf, oneLine, parseDocBlock } from "../syntax/doc-block.js";
import { isScriptRun, type Plan, parsePlan, secretsOfPlan } from "../syntax/plan.js";
import { type MeteredValidator, meteredValidator } from "../validation/validator.js";

/** The author of the rows that the server's own capabilities derive. */
export const SERVER = "server";

/** A row, parsed once and ready to call. */
export class Row {
  readonly block: DocBlock;
  readonly plan: Plan;
  /** The vault names that a call needs. */
  readonly secrets: string[];
  readonly hash: string;
  private canonical?: string;
  private compiling?: Promise<MeteredValidator>;

  constructor(
    readonly definition: RowDefinition,
    readonly author: string,
    hash?: string,
  ) {
    this.block = parseDocBlock(definition.content);
    this.plan = parsePlan(definition, this.block);
    this.secrets = secretsOfPlan(this.plan);
    this.hash = hash ?? sha256(this.json);
  }

  static fromRecord(record: DirectoryRecord): Row {
    return new Row(definitionOf(record), record.author, record.hash);
  }

  /** The text that its hash covers, and that its versions hold. */
  get json(): string {
    this.canonical ??= canonicalJson(this.definition);
    return this.canonical;
  }

  get callsOthers(): boolean {
    return this.definition.type === "flow" || this.definition.type === "agent" || this.runsScript;
  }

  get runsScript(): boolean {
    return this.plan.kind === "script" || isScriptRun(this.plan);
  }

  validator(): Promise<MeteredValidator> {
    this.compiling ??= meteredValidator(this.definition.input_schema);
    return this.compiling;
  }

  /** ARGS and EX, as errors and search results repeat them. */
  usage(): { args: string; ex: string } {
    const { ARGS, EX = "" } = this.block.labels;
    return { args: oneLine(ARGS || describeArguments(this.definition.input_schema)), ex: EX };
  }

  curl(baseUrl?: string): string {
    return curlCommand({ key: this.definition.key, body: exampleOf(this.block)?.body ?? "" }, baseUrl);
  }

  columns(): Pick<DirectoryRecord, keyof RowDefinition | "hash" | "author" | "invocation_curl"> {
    const { server, input_schema, sensitive, enabled, machine = null } = this.definition;
    return {
      ...this.definition,
      server: server === null ? null : stringifyJson(server),
      input_schema: stringifyJson(input_schema),
      sensitive: Number(sensitive),
      enabled: Number(enabled),
      machine,
      hash: this.hash,
      author: this.author,
      invocation_curl: this.curl(),
    };
  }
}

export function definitionOf(record: DirectoryRecord): RowDefinition {
  const { key, type, target, content, auth, ontology, provider, tier, effect, timeout_ms } = record;
  return {
    key,
    type,
    target,
    content,
    auth,
    server: record.server === null ? null : parseStored(record.server),
    input_schema: parseStored<InputSchema>(record.input_schema),
    ontology,
    provider,
    tier,
    effect,
    sensitive: record.sensitive === 1,
    enabled: record.enabled === 1,
    timeout_ms,
    ...(record.machine && { machine: record.machine }),
  };
}

export const jsonOf = (record: DirectoryRecord | undefined): string | undefined =>
  record && canonicalJson(definitionOf(record));

/** A hash of what a test vouches for: everything but the axes and `enabled`. */
export function behaviourHash(definition: RowDefinition): string {
  const {
    ontology: _ontology,
    provider: _provider,
    tier: _tier,
    enabled: _enabled,
    ...behaviour
  } = definition;
  return hashJson(behaviour satisfies JsonObject);
}

/**
 * The server's rows that cannot be disabled, each with what it is needed for. With these the owner can always get in,
 * and undo any other change to the server's rows. None of them is reached by its tier.
 */
export const ALWAYS_ENABLED: ReadonlyMap<string, string> = new Map([
  ["SESSION_LINK", "sign in"],
  ["SESSION_START", "sign in"],
  ["SESSION_END", "sign out"],
  ["DIR_GET", "enable rows again"],
  ["DIR_PATCH", "enable rows again"],
]);
