// From a task to the text of its form's fields, and back.
import type { Fields } from "../../../doors/web/page.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { type Json, type JsonObject, stringifyJson, textOf } from "../../../kernel/json.js";
import { type AcceptanceTest, argsOf, checksOf, DEFAULTS, MOST_TESTS, type Spec } from "../spec.js";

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

function testValues(test: AcceptanceTest): Record<string, string> {
  const { command = "", call = "", url = "", args = "", invariant = "", layer = "", timeout_ms } = test;
  return {
    ...{ kind: command ? "command" : call ? "call" : "url", command, call, url, invariant, layer },
    args: textOf(args),
    expect: checksOf(test).join("\n"),
    seconds: timeout_ms ? String(timeout_ms / 1000) : "",
    hidden: test.hidden ? "on" : "",
  };
}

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

const isAsShown = (sent: string, shown = ""): boolean => sent.trim() === shown.replace(/\r\n?/g, "\n").trim();

/** A test that was not touched is kept as it is stored, which its text could not always give back. */
function testIn(fields: Fields, number: number, shown?: AcceptanceTest): Json | undefined {
  const text = (name: string): string => fields.text(`${name}-${number}`).trim();
  if (fields.has(`remove-${number}`)) return undefined;
  if (shown && Object.entries(testValues(shown)).every(([name, value]) => isAsShown(text(name), value)))
    return shown;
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
  if (!parts[kind]) throw refusal(`Test ${number} needs ${LACKS[kind]}.`, `${kind}-${number}`);
  return { ...Object.fromEntries(given), ...(text("hidden") && { hidden: true }) };
}

/** The fields that differ from those shown, and a `catch` that puts a row's refusal of them in the form's words. */
export function changesIn(fields: Fields, shown?: Spec) {
  const values = shown ? valuesOf(shown) : {};
  const isChanged = (name: string): boolean =>
    fields.has(name) && !isAsShown(fields.text(name), values[name]);
  const tests = Array.from({ length: MOST_TESTS }, (_, index) => ({
    number: index + 1,
    test: testIn(fields, index + 1, shown?.acceptance[index]),
  })).filter(({ test }) => test !== undefined);
  const mainField = (number: number): string => `${fields.text(`kind-${number}`)}-${number}`;
  if (tests.length === 0) throw refusal("A task needs a test, or nothing could complete it.", mainField(1));
  const acceptance = tests.map(({ test }) => test ?? null);

  const changes: JsonObject = {};
  for (const name of TEXTS.filter(isChanged)) changes[name] = fields.text(name).trim();
  for (const name of NUMBERS.filter(isChanged))
    changes[name] = Number(fields.optional(name) ?? DEFAULTS[name]);
  for (const [name, , separator] of LISTS)
    if (isChanged(name) || (name === "protected" && fields.has("retake")))
      changes[name] = listOf(fields.text(name), separator);
  if (stringifyJson(acceptance) !== stringifyJson(shown?.acceptance ?? [])) changes.acceptance = acceptance;

  const places = tests.flatMap(({ number }, index) => [
    [`acceptance.${index}`, { field: mainField(number) }],
    [
      `acceptance.${index}.timeout_ms`,
      { field: `seconds-${number}`, message: "A test cannot be given that long." },
    ],
    ...["command", "url", "args", "expect", "invariant", "layer"].map((name) => [
      `acceptance.${index}.${name}`,
      { field: `${name}-${number}` },
    ]),
  ]);
  const commanding = tests.find(({ number }) => fields.text(`kind-${number}`) === "command");
  const inFormsWords = reword({
    ...Object.fromEntries(places),
    scope: { field: "capabilities" },
    machine: { field: "machine" },
    disabled: { field: fields.optional("setup") ? "setup" : mainField(commanding?.number ?? 1) },
    exists: { field: "task_id", message: "Another task has that id. Choose another, or leave it blank." },
  });
  return { changes: changes as Partial<Spec>, inFormsWords };
}
