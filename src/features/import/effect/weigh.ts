import { isJsonObject, stringsOf } from "../../../kernel/json.js";
import { type Effect, effectOfMethod, type RowDefinition } from "../../../kernel/row.js";
import { splitBody } from "../../../kernel/syntax/body.js";
import { exampleOf, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import { destroys, kindOf, LOOSELY_READING, RECORDS, reads, wordsOf } from "./verbs.js";
import { type Sign, sideEffectIn, signOfName, signOfSentence } from "./wording.js";

export interface Parameter {
  name: string;
  required: boolean;
  /** The values that it is known to take. */
  values: string[];
  /** The values are only examples. */
  isFree?: boolean;
}

/** All that is known of what a request does. Texts are plain, without markup. */
interface Evidence {
  method: string;
  /** With its query and fragment. */
  path: string;
  name?: string;
  summary?: string;
  description?: string;
  parameters?: Parameter[];
  statuses?: string[];
  /** Each list is one way to be authorised. */
  scopes?: string[][];
  /** The description says outright that it is not safe. */
  isUnsafe?: boolean;
}

type Weights = Record<Sign["says"], number>;
type Weighed = { weight: number; verb?: string };

/** Positive weights point to a change. A clear verb of change outweighs a sign of reading from any one other source. */
const WEIGHTS = {
  name: { changes: 5, "may change": 1, reads: -2 },
  path: { changes: 4, "may change": 1, reads: -2 },
  summary: { changes: 6, "may change": 1, reads: -2 },
  description: { changes: 5, "may change": 1, reads: -2 },
} satisfies Record<string, Weights>;
const DECISIVE = 100;

/** A parameter that chooses what the request does. */
const SELECTOR =
  /^(?:_?(?:action|method)|op|operation|cmd|command|do|act|func|function|task|verb|x-(?:http-)?method(?:-override)?)$/i;
const PLACEHOLDER = /\$?\{[^{}]*\}|\$[A-Z\d]\w*/g;

/**
 * @reference format Imported effects
 * `DELETE` is `destructive`, and other methods are `write`, except `GET`, `HEAD` and `OPTIONS`. Those are `read`
 * unless the evidence, or a tie, points to a change:
 *
 * - A verb in the name, path, summary, description or `--what`. "Delete", "revoke" and the like give `destructive`.
 *   The verbs are English, with the commonest of ten other languages.
 * - A parameter that chooses the command, such as `Action`, `cmd` or `_method`. A curl row's caller can replace any
 *   value, so `?action=list` is `write`.
 * - A scope such as `bells:write` on every way in.
 * - The responses 201 without 200, or only 202, 204 and 205.
 * - `x-openai-isConsequential: true` or `x-read-only: false`.
 *
 * [Performance](../performance.md#effects) has the error rates. An effect that you set survives later imports.
 *
 * A later import applies a stronger effect at once, but holds a weaker one, even for a renamed operation: the row is
 * reported under `kept`, with `held_effect`. Accept it with `grammar sync --accept PROVIDER`, `DIR_MERGE`'s `accept`,
 * or `--overwrite`, which also discards your edits. An operation that was removed and returns counts as new.
 *
 * The first start on data from before these rules raises such `read` rows and their flows, unless you set the effect.
 * Each gets a `correct_effect` audit entry and becomes `untested`. Then run `grammar sync`, which has more evidence.
 */

/**
 * The method's effect, raised from `read` if the weighted signs point to a change. A tie counts as a change,
 * to be safe.
 */
export function effectOfEvidence(evidence: Evidence): Effect {
  const least = effectOfMethod(evidence.method);
  if (least !== "read") return least;
  const signs = [...wordingOf(evidence), ...selectorsOf(evidence), ...declarationsOf(evidence)];
  const forChange = signs.filter(({ weight }) => weight > 0);
  const total = signs.reduce((sum, { weight }) => sum + weight, 0);
  if (forChange.length === 0 || total < 0) return least;
  return forChange.some(({ verb }) => destroys(verb ?? "")) ? "destructive" : "write";
}

const weighed = (sign: Sign | undefined, weights: Weights): Weighed[] =>
  sign ? [{ weight: weights[sign.says], verb: sign.verb }] : [];

const firstSentence = (text: string): string => text.split(/(?<=[.!?]) /, 1)[0] ?? "";

function wordingOf({ path, name = "", summary = "", description = "" }: Evidence): Weighed[] {
  const route = path.replace(/[?#].*/s, "");
  const names = wordsOf(`${name} ${route.replace(PLACEHOLDER, " ")}`);
  const named = signOfName(name);
  const summarised = signOfSentence(firstSentence(summary), names);
  const more = description === summary ? "" : description;
  const routed = signOfRoute(route);
  // A name that repeats its path's doubtful word adds no doubt, if it has a reading verb too.
  const repeats = named?.says === "may change" && named.verb === routed?.verb && wordsOf(name).some(reads);
  const all: Weighed[] = [
    // Generators start every name with the method, so `get` says little.
    ...(named?.verb === "get" ? [{ weight: -1 }] : weighed(repeats ? undefined : named, WEIGHTS.name)),
    ...weighed(routed, WEIGHTS.path),
    ...weighed(summarised, WEIGHTS.summary),
    ...weighed(signOfSentence(firstSentence(more), names), summary ? WEIGHTS.description : WEIGHTS.summary),
  ];
  if (sideEffectIn(`${summary} ${more}`)) all.push({ weight: WEIGHTS.description.changes });
  // "Refuel ship", at `/ships/{id}/refuel`, is worded as an action though its verb is not known.
  const [opening = "", object] = wordsOf(summary || description);
  if (
    !summarised &&
    object &&
    !opening.endsWith("s") &&
    route.endsWith(`}/${opening}`) &&
    !RECORDS.has(object)
  )
    all.push({ weight: 1 });
  return all;
}

function signOfRoute(route: string): Sign | undefined {
  // The link in a confirmation mail.
  if (/\/verify[\w-]*\/\{\w*(?:token|code|hash)\}$/i.test(route)) return { says: "changes", verb: "verify" };
  const segments = route.split("/").filter(Boolean);
  const fixed = segments
    .map((segment) => segment.replace(PLACEHOLDER, ""))
    .filter((text) => /[a-z]/i.test(text));
  const last = (fixed.at(-1) ?? "").replace(/\.(?:json|xml|php|aspx?|cgi|do|html?|jsp)$/i, "");
  const sign = signOfName(last);
  // In `/transfer/{id}` the word names a collection.
  const isCollection = wordsOf(last).length === 1 && !segments.at(-1)?.includes(last);
  if (sign && !(sign.says === "may change" && isCollection)) return sign;
  // `/posts/{id}/pin`, and the address that a login or a webhook returns to.
  const followsItem = segments.at(-1) === last && /[{$]/.test(segments.at(-2) ?? "");
  if ((followsItem && kindOf(last) === "noun") || /^callback$/i.test(last))
    return { says: "may change", verb: last };
  const verb = fixed.map((segment) => wordsOf(segment)[0] ?? "").findLast((word) => kindOf(word) === "verb");
  return verb === undefined ? undefined : { says: "may change", verb };
}

function selectorsOf({ path, parameters = [] }: Evidence): Weighed[] {
  const written = path
    .split(/[?#&]/)
    .slice(1)
    .map((pair) => pair.split("="))
    .map(([name = "", value]) => ({ name, required: true, values: value === undefined ? [] : [value] }));
  const flags = written.filter(({ name, values }) => values.length === 0 && !SELECTOR.test(name));
  return [
    ...flags.flatMap(({ name }) =>
      signOfName(name)?.says === "changes" ? weighed(signOfName(name), WEIGHTS.path) : [],
    ),
    ...[...written, ...parameters].filter(({ name }) => SELECTOR.test(name)).flatMap(weighSelector),
  ];
}

function weighSelector({ name, required, values, isFree }: Parameter): Weighed[] {
  const known = values.filter((value) => value.replace(PLACEHOLDER, "") !== "");
  // With no known values, the caller could choose any action.
  if (known.length === 0) return required && !/^task$/i.test(name) ? [{ weight: 1 }] : [];
  const signs = known.map((value) =>
    /^post$/i.test(value) ? { says: "changes", verb: "post" } : signOfName(value),
  );
  const changing = signs.filter((sign) => sign !== undefined && sign.says !== "reads");
  const verb = changing.map((sign) => sign?.verb ?? "").find(destroys);
  // An optional one may be a filter, as on a list of events, unless one of its choices is to read.
  const chooses = required || signs.some((sign) => sign?.says === "reads");
  // The example value is a command, so a caller could put any other command there.
  if (isFree && signs.some(Boolean)) return [{ weight: DECISIVE, verb }];
  if (changing.length > 0) return [{ weight: chooses ? DECISIVE : 1, verb }];
  if (!required) return [];
  if (known.some(isDoubtfulCommand)) return [{ weight: DECISIVE }];
  return signs.every(Boolean) ? [{ weight: -2 }] : [];
}

/** A command such as `PromoteReadReplica` starts with its verb, and only a known one shows that it reads. */
function isDoubtfulCommand(value: string): boolean {
  const [verb = "", ...object] = wordsOf(value.replace(/^(?:Batch|Bulk|Admin)/, ""));
  return /^[A-Z][a-z]+[A-Z]/.test(value) && object.length > 0 && (!reads(verb) || LOOSELY_READING.has(verb));
}

function declarationsOf({ statuses = [], scopes = [], isUnsafe }: Evidence): Weighed[] {
  const successes = statuses.filter((status) => status.startsWith("2"));
  const writes = (scope: string): boolean => {
    const words = wordsOf(scope);
    return (
      words.some((word) => /^(?:write|modify|delete|send|create|update|execute)$/.test(word)) &&
      !words.includes("read")
    );
  };
  const needsWrite = scopes.length > 0 && scopes.every((list) => list.length > 0 && list.every(writes));
  return [
    isUnsafe ? DECISIVE : 0,
    needsWrite ? 1 : 0,
    successes.includes("201") && !successes.includes("200") ? 1 : 0,
    successes.length > 0 && successes.every((status) => /^20[245]$/.test(status)) ? 0.5 : 0,
  ].map((weight) => ({ weight }));
}

type Request = Pick<RowDefinition, "target"> & { input_schema?: RowDefinition["input_schema"] };

function requestOf({ target, input_schema }: Request): Evidence {
  const [, method = "", path = ""] = /^\s*(\S+)\s+\w+:\/\/[^/?#]*(.*)/s.exec(target) ?? [];
  const parameters = Object.entries(input_schema?.properties ?? {}).map(
    ([name, schema]): Parameter => ({
      name: stringsOf(schema["x-name"])[0] ?? name,
      required: input_schema?.required?.includes(name) ?? false,
      values: [schema, schema.items].flatMap((part) =>
        isJsonObject(part) ? stringsOf(part.enum ?? part.const) : [],
      ),
    }),
  );
  return { method: method.toUpperCase(), path, parameters };
}

/** For a row made of a curl command. Its key and WHAT are the user's, and EX holds the command's values. */
export function effectOfCommand(row: Request & Pick<RowDefinition, "key" | "content">): Effect {
  const block = parseDocBlock(row.content);
  const { WHAT = "" } = block.labels;
  const names = row.input_schema?.["x-arg-order"] ?? [];
  const pasted = splitBody(exampleOf(block)?.body ?? "", names.length);
  const parameters = names.map((name, index) => ({
    name,
    required: true,
    values: [pasted[index] ?? ""],
    isFree: true,
  }));
  const request = requestOf(row);
  // The arguments stand for the pairs whose values they fill.
  const path = request.path.replace(/(?<=[?&])[^=&]*=\$\{\d+\}/g, "");
  const summary = /^Send [A-Z]+ \S* to \S+$/.test(WHAT) ? "" : WHAT;
  return effectOfEvidence({ ...request, path, parameters, name: row.key.toLowerCase(), summary });
}

/** For a row made of an API description, from as much of the description as the row holds. */
export function effectOfDescribed(row: RowDefinition): Effect {
  const { WHAT = "", WHEN_TO_USE = "", TESTS = "" } = parseDocBlock(row.content).labels;
  const request = requestOf(row);
  const [, description = WHEN_TO_USE, path = request.path] =
    /^(?:Deprecated\. )?(.*?) ?Calls [A-Z]+ (\S+?)(?: \(.*\))?\.$/s.exec(WHEN_TO_USE) ?? [];
  const provider = row.provider.replace(/[^a-z\d]+/g, "_");
  const name = row.key.toLowerCase().replace(`${provider}_`, "");
  // Where the description had no summary, WHAT only repeats the name.
  const summary = wordsOf(WHAT).join() === wordsOf(name).join() ? "" : WHAT;
  return effectOfEvidence({
    ...request,
    path,
    name,
    summary,
    description,
    statuses: /\d{3}/.exec(TESTS) ?? [],
  });
}
