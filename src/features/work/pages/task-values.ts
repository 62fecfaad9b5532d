// From a task to the text of its form's fields, and back.

import type { Fields } from "../../../doors/web/page.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { hashJson } from "../../../kernel/hash.js";
import { type Json, type JsonObject, stringifyJson, textOf } from "../../../kernel/json.js";
import { toLf } from "../../../util/lines.js";
import { type AcceptanceTest, argsOf, checksOf, DEFAULTS, type Spec } from "../spec.js";

export const KINDS = { command: "Run a command", call: "Call a row", url: "Fetch a URL" };
const LACKS: Record<string, string> = { command: "a command", call: "a row to call", url: "a URL" };

const TEXTS = ["objective", "detail", "setup", "machine"] as const;
const NUMBERS = ["priority", "max_attempts"] as const;
/** Each list, with what stands between its items when they are shown and when they are read. */
const LISTS = [
  ["depends_on", ", ", /[\s,]/],
  ["replaces", ", ", /[\s,]/],
  ["evidence_required", ", ", /,/],
  ["protected", "\n", /\n/],
  ["unprotected", "\n", /\n/],
  ["capabilities", "\n", /\n/],
] as const;

export function testValues(test: AcceptanceTest): Record<string, string> {
  const { command = "", call = "", url = "", args = "", invariant = "", layer = "", timeout_ms } = test;
  return {
    ...{ kind: command ? "command" : call ? "call" : "url", command, call, url, invariant, layer },
    args: textOf(args),
    expect: checksOf(test).join("\n"),
    seconds: timeout_ms ? String(timeout_ms / 1000) : "",
    hidden: test.hidden ? "on" : "",
  };
}

/**
 * Each test under the end of its fields' names. That is made from its content, so that typed text stays with its test
 * when another revision moves it. A blank test's fields end with a number.
 */
export function testsByTag(spec?: Spec): Map<string, AcceptanceTest> {
  const tests = new Map<string, AcceptanceTest>();
  for (const test of spec?.acceptance ?? []) {
    let tag = `t${hashJson(test).slice(0, 12)}`;
    while (tests.has(tag)) tag += "x";
    tests.set(tag, test);
  }
  return tests;
}

const tagsIn = (fields: Fields): string[] =>
  fields.names().flatMap((name) => /^kind-(\w+)$/.exec(name)?.[1] ?? []);

export const valuesOf = (spec: Spec): Record<string, string> =>
  Object.fromEntries([
    ...[...TEXTS, ...NUMBERS].map((name) => [name, String(spec[name] ?? "")]),
    ...LISTS.map(([name, between]) => [name, (spec[name] ?? []).join(between)]),
    ...spec.acceptance.flatMap((test, index) =>
      Object.entries(testValues(test)).map(([name, value]) => [`${name}-${index + 1}`, value]),
    ),
  ]);

const listOf = (text: string, separator: RegExp): string[] =>
  text.split(separator).flatMap((item) => item.trim() || []);

const isAsShown = (sent: string, shown = ""): boolean => sent.trim() === toLf(shown).trim();

const isUntouched = (fields: Fields, tag: string, shown?: AcceptanceTest): boolean =>
  shown !== undefined &&
  Object.entries(testValues(shown)).every(([name, value]) => isAsShown(fields.text(`${name}-${tag}`), value));

/** A test that was not touched is kept as it is stored, which its text could not always give back. */
function testIn(fields: Fields, tag: string, shown?: AcceptanceTest): Json | undefined {
  const text = (name: string): string => fields.text(`${name}-${tag}`).trim();
  if (fields.has(`remove-${tag}`)) return undefined;
  if (isUntouched(fields, tag, shown)) return shown;
  const kind = Object.keys(KINDS).find((each) => each === text("kind")) ?? "command";
  const parts: JsonObject = {
    [kind]: text(kind) || undefined,
    args: kind === "call" && text("args") ? argsOf(text("args")) : undefined,
    expect: text("expect") ? listOf(text("expect"), /\n/) : undefined,
    invariant: text("invariant") || undefined,
    layer: text("layer") || undefined,
    timeout_ms: text("seconds") ? Math.round(Number(text("seconds")) * 1000) : undefined,
  };
  const given = Object.entries(parts).filter(([, part]) => part !== undefined);
  if (given.length === 0) return undefined;
  if (!parts[kind]) throw refusal(`This test needs ${LACKS[kind]}.`, `${kind}-${tag}`);
  return { ...Object.fromEntries(given), ...(text("hidden") && { hidden: true }) };
}

/** What was typed into each test whose fields are about to go, since `current` no longer has it, under a new tag. */
export function editsOfLostTests(
  fields: Fields,
  shown: Spec,
  current: Spec,
): Map<string, Record<string, string>> {
  const [before, after] = [testsByTag(shown), testsByTag(current)];
  const edits = new Map<string, Record<string, string>>();
  for (const tag of tagsIn(fields)) {
    if (/^\d+$/.test(tag) || after.has(tag) || fields.has(`remove-${tag}`)) continue;
    if (isUntouched(fields, tag, before.get(tag))) continue;
    const typed = Object.keys(testValues({})).map((name) => [name, fields.text(`${name}-${tag}`)]);
    edits.set(tag.replace(/^t/, "kept"), Object.fromEntries(typed));
  }
  return edits;
}

/** The fields that differ from those shown, and a `catch` that puts a row's refusal of them in the form's words. */
export function changesIn(fields: Fields, shown?: Spec) {
  const values = shown ? valuesOf(shown) : {};
  const isChanged = (name: string): boolean =>
    fields.has(name) && !isAsShown(fields.text(name), values[name]);
  const stored = testsByTag(shown);
  const tags = tagsIn(fields);
  const tests = tags
    .map((tag) => ({ tag, test: testIn(fields, tag, stored.get(tag)) }))
    .filter(({ test }) => test !== undefined);
  const mainField = (tag = tags[0]): string => `${fields.text(`kind-${tag}`)}-${tag}`;
  if (tests.length === 0) throw refusal("A task needs a test, or nothing could complete it.", mainField());
  const acceptance = tests.map(({ test }) => test ?? null);

  const changes: JsonObject = {};
  for (const name of TEXTS.filter(isChanged)) changes[name] = fields.text(name).trim();
  for (const name of NUMBERS.filter(isChanged))
    changes[name] = Number(fields.optional(name) ?? DEFAULTS[name]);
  for (const [name, , separator] of LISTS)
    if (isChanged(name) || (name === "protected" && fields.has("retake")))
      changes[name] = listOf(fields.text(name), separator);
  if (stringifyJson(acceptance) !== stringifyJson(shown?.acceptance ?? [])) changes.acceptance = acceptance;

  const places = tests.flatMap(({ tag }, index) => [
    [`acceptance.${index}`, { field: mainField(tag) }],
    [
      `acceptance.${index}.timeout_ms`,
      { field: `seconds-${tag}`, message: "A test cannot be given that long." },
    ],
    ...["command", "url", "args", "expect", "invariant", "layer"].map((name) => [
      `acceptance.${index}.${name}`,
      { field: `${name}-${tag}` },
    ]),
  ]);
  const commanding = tests.find(({ tag }) => fields.text(`kind-${tag}`) === "command");
  const inFormsWords = reword({
    ...Object.fromEntries(places),
    scope: { field: "capabilities" },
    machine: { field: "machine" },
    disabled: { field: fields.optional("setup") ? "setup" : mainField(commanding?.tag) },
    exists: { field: "task_id", message: "Another task has that id. Choose another, or leave it blank." },
  });
  return { changes: changes as Partial<Spec>, inFormsWords };
}
