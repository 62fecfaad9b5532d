import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { type RowDraft, TIERS } from "../../../kernel/row.js";
import { parseAuth } from "../../../kernel/syntax/auth.js";
import { parseHttpTemplate, slotsOfRequest } from "../../../kernel/syntax/http-template.js";
import { secretsOfSlots } from "../../../kernel/syntax/template.js";
import { prefixOf } from "../naming.js";
import { responseReader } from "../output-schema.js";
import type { Read } from "../references.js";
import type { Origin } from "../rows/origins.js";
import { SchemaReader } from "../schema/read.js";
import { CHARACTERS_PER_TOKEN, countedJson, NO_LIMIT, type WorkLimit } from "../work-limit.js";
import {
  keysOf,
  loadDescription,
  nameOf,
  type Operation,
  operationsOf,
  type Skipped,
  type Warning,
} from "./description.js";
import { type RowOptions, rowOf } from "./row.js";
import { checkBaseUrl, NEEDS_BASE_URL } from "./target.js";

export interface ConvertOptions extends RowOptions {
  read: Read;
  /** Names the source in place of the description's title. */
  source?: string;
  limit?: WorkLimit;
  /** Called after each operation. */
  onProgress?: (done: number, total: number) => void;
}

/** A vault variable that the rows need. `holds` says what the user must put in it. */
export type Secret = { name: string; hosts: string[]; holds: string };

export interface Conversion {
  /** The same on every import of this description, so that a second one can be merged with the first. */
  source: string;
  settings: Omit<Origin, "source" | "locations">;
  /** Where `grammar sync` can read it again. It is unset if that would need a header. */
  location?: URL;
  rows: RowDraft[];
  skipped: Skipped[];
  warnings: Warning[];
  secrets: Secret[];
}

/**
 * @reference format OpenAPI import
 * Each operation becomes an `http` row. One that cannot is skipped with its reason, and what a row cannot do as
 * described is in `warnings`. A description from a URL cannot refer to local files, or to another host's private
 * address. References are relative to `$self` if there is one, but a local description's files are read from beside it.
 * The methods in `additionalOperations` are sent as they are spelled.
 *
 * | Field | From |
 * |---|---|
 * | `key` | The provider and `operationId`, or else method and path. One that is shared or over 48 characters ends in a digest |
 * | `content` | About 2 KB at most. EX has the description's examples, mended to fit, or invented values |
 * | `input_schema` | One [placed](#argument-placement) argument for each parameter and member of an object body, required ones first. Any other body is `body`: XML as text, JSON Lines as a list |
 * | `output_schema` | The 2xx responses: names, types and choices, to about 3,000 characters. Their files are read only from the description's host |
 * | `ontology` | A common job that its words suggest, or else its first tag |
 * | `tier`, `effect` | `deep` if deprecated; see [Imported effects](#imported-effects) |
 * | `auth` | The first alternative that can be sent. For the provider `shop`: `SHOP_TOKEN` (bearer, OAuth 2, OpenID Connect), `SHOP_USERNAME` and `SHOP_PASSWORD`, or `SHOP_API_KEY`. A second scheme of a kind is named after itself. Mutual TLS and digest are left out, with a warning |
 *
 * A body's required members are required unless the body says `required: false`. Read-only members are omitted,
 * defaults are never sent, and an overlapping `oneOf` becomes `anyOf`. The API is left to enforce `if`,
 * `dependentRequired`, `propertyNames`, `contains`, `unevaluatedProperties`, and the deepest levels of a schema past
 * 24,000 characters. JSON is preferred to a form, and a form to multipart. A path argument keeps its slashes with
 * `{+name}`, `{name+}`, `allowReserved` or a pattern that requires one.
 *
 * **Importing again** is a [merge](rows.md#dir_merge), whose source is the provider with `info.title` or `--source`.
 * Files that share a source are one description, so always give them together. Two different descriptions with one
 * title and a key in common each need their own `--source`. An operation that is gone takes its row with it, unless you
 * edited the row, and one that is only skipped keeps its row. No row is removed if a whole path cannot be read, or if
 * the description shares no key with the last one. If the title or `--source` changes, the new source takes over the
 * provider's rows that have the same key, method and path.
 */

/** Makes one `http` row for each operation of an OpenAPI 2.0 to 3.2 description. */
export async function convertOpenApi(location: URL, given: ConvertOptions): Promise<Conversion> {
  const options = checkedOptions(given);
  const { limit = NO_LIMIT } = options;
  const description = await loadDescription(location, options.read, limit);
  const { operations, skipped, unread: warnings } = await limit.run(() => operationsOf(description));
  const { refs } = description;
  const context = { description, options, schemas: new SchemaReader(refs), responses: responseReader(refs) };
  const rows: RowDraft[] = [];
  const secrets = new Map<string, Secret>();
  /** Gives the length of the row. */
  function convert(operation: Operation, key: string): number {
    try {
      const reasons = new Set<string>();
      const { row, holds } = rowOf(context, operation, key, (reason) => reasons.add(reason));
      collectSecrets(secrets, row, holds);
      rows.push(row);
      for (const reason of reasons) warnings.push({ item: nameOf(operation), reason });
      return countedJson(row).length;
    } catch (error) {
      skipped.push({ item: nameOf(operation), reason: messageOf(error), key });
      return 0;
    }
  }
  for (const [done, [operation, key]] of [...keysOf(prefixOf(options.provider), operations)].entries()) {
    const made = await limit.run(() => convert(operation, key));
    await limit.hold(made / CHARACTERS_PER_TOKEN);
    options.onProgress?.(done + 1, operations.length);
  }
  if (rows.length === 0) throw nothingToImport(skipped);
  const { provider, baseUrl, auth, tier, ontology } = options;
  return {
    source: `openapi:${provider}:${options.source ?? description.title}`,
    settings: { provider, base_url: baseUrl, auth, tier, ontology: ontology || undefined },
    rows,
    skipped,
    warnings,
    secrets: [...secrets.values()],
  };
}

function checkedOptions(options: ConvertOptions): ConvertOptions {
  if (options.baseUrl !== undefined) checkBaseUrl(options.baseUrl);
  if (options.tier !== undefined && !TIERS.includes(options.tier)) {
    throw new GrammarError(
      "bad_request",
      `${quoted(options.tier)} is not a tier.`,
      `Give one of ${TIERS.join(", ")}.`,
    );
  }
  if (options.source?.trim() === "") {
    throw new GrammarError(
      "bad_request",
      "The source's name is empty.",
      "Give a name, or leave it out to use the title.",
      { argument: "source" },
    );
  }
  try {
    parseAuth(options.auth ?? null);
  } catch (error) {
    throw error instanceof GrammarError ? error.withDetails({ argument: "auth" }) : error;
  }
  return {
    ...options,
    provider: checkedName("provider", options.provider),
    ontology: options.ontology && checkedName("ontology", options.ontology),
  };
}

function checkedName(argument: string, written: string): string {
  const name = written.trim().toLowerCase().replace(/\s+/g, "-");
  if (/^[a-z0-9][a-z0-9._-]{0,63}$/.test(name)) return name;
  throw new GrammarError(
    "bad_request",
    `The ${argument} ${quoted(written)} is not a usable name.`,
    "Use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit.",
    { argument },
  );
}

function collectSecrets(secrets: Map<string, Secret>, row: RowDraft, holds: Record<string, string>): void {
  const request = parseHttpTemplate(row.target, "", row.auth ?? null);
  const { host } = new URL(request.origin);
  for (const name of secretsOfSlots(slotsOfRequest(request))) {
    const secret = secrets.get(name) ?? {
      name,
      hosts: [],
      holds: holds[name] ?? "the credential that the auth names",
    };
    if (!secret.hosts.includes(host)) secret.hosts.push(host);
    secrets.set(name, secret);
  }
}

function nothingToImport(skipped: Skipped[]): GrammarError {
  const [first] = skipped;
  const unplaced = skipped.find(({ reason }) => reason.endsWith(NEEDS_BASE_URL));
  if (unplaced)
    return new GrammarError("invalid", unplaced.reason, "Give it with --base-url.", {
      argument: "base_url",
      skipped,
    });
  return first
    ? new GrammarError(
        "invalid",
        `No operation could be imported. ${first.item}: ${first.reason}`,
        "Correct that, and import again.",
        { skipped },
      )
    : new GrammarError(
        "invalid",
        "The description has no operations.",
        'Give the main file of the description: the one with "paths".',
      );
}
