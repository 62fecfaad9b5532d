// The fields of a task, as the pages that make, copy and edit one show them.
import { html } from "hono/html";
import { checkbox, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { card } from "../../../doors/web/parts.js";
import { SEES_WORKSPACE } from "../protected.js";
import { MOST_TESTS, type Spec } from "../spec.js";
import { KINDS, testsByTag, testValues, valuesOf } from "./task-values.js";

/** Their fields are on the page from the start, and the style sheet unfolds them one at a time. */
const BLANK_TESTS = 10;

type Values = Record<string, string | undefined>;
type Options = NonNullable<Parameters<typeof input>[2]>;

/** Controls that start with these values. One line would lose a value's line ends, so such a value gets more. */
function controlsFor(values: Values, suffix = "") {
  const area = (name: string, label: string, options: Options & { source?: boolean } = {}): Html =>
    textArea(name + suffix, label, { ...options, value: values[name] });
  const line = (name: string, label: string, options: Options = {}): Html =>
    values[name]?.includes("\n")
      ? area(name, label, options)
      : input(name + suffix, label, { ...options, value: values[name] });
  return { area, line };
}

const fold = (summary: string, isOpen: unknown, fields: Content): Html =>
  html`<details${Boolean(isOpen) && html` open`}><summary>${summary}</summary><div class="stack">${fields}</div></details>`;

export function testFields(legend: string, tag: string, offered: string[], values: Values = {}): Html {
  const { area, line } = controlsFor(values, `-${tag}`);
  const kinds = Object.entries(KINDS).filter(([kind]) => offered.includes(kind) || kind === values.kind);
  return html`<fieldset class="stack test"><legend>${legend}</legend>
${fieldRow(
  select(`kind-${tag}`, "Kind", kinds, { value: values.kind }),
  line("invariant", "What it shows (optional)", { placeholder: "the unit tests pass" }),
)}
<div class="for-command">${line("command", "Command", {
    placeholder: "npm test",
    hint: "It runs in the workspace, and must exit with 0.",
  })}</div>
<div class="for-call">${fieldRow(
    line("call", "Row", { placeholder: "ARTICLE_GET" }),
    line("args", "Arguments", {
      hint: "As a|b or JSON. $evidence.NAME is what the worker hands in.",
    }),
  )}</div>
<div class="for-url">${line("url", "URL", { placeholder: "https://example.com/health" })}</div>
${area("expect", "Checks on the result (optional)", {
  source: true,
  hint: html`One a line, such as <code>contains "ready"</code>. With none, it only has to succeed.`,
})}${fold("More for this test", values.hidden || values.seconds || values.layer, [
  checkbox(`hidden-${tag}`, "Hide this test from workers", { checked: Boolean(values.hidden) }),
  fieldRow(
    line("seconds", "Time limit in seconds", { type: "number", attributes: html` step="any" min="0.001"` }),
    line("layer", "Part at fault if it fails", { placeholder: "checkout" }),
  ),
])}${values.kind && checkbox(`remove-${tag}`, "Remove this test")}</fieldset>`;
}

export async function taskFields(
  context: PageContext,
  spec: Spec | undefined,
  isNew: boolean,
): Promise<Html> {
  const values = spec ? valuesOf(spec) : {};
  const { area, line } = controlsFor(values);
  // A test runs on its creator's authority, so a kind is offered only to those who could run it.
  const [runsCommands, fetches] = await Promise.all(["LOCAL_EXEC", "HTTP_FETCH"].map(context.mayCall));
  const kinds = ["call", ...(runsCommands ? ["command"] : []), ...(fetches ? ["url"] : [])];
  const namesPaths = (await Promise.all(SEES_WORKSPACE.map(context.mayCall))).includes(true);
  const stored = [...testsByTag(spec)];
  const blanks = Math.min(BLANK_TESTS, MOST_TESTS - stored.length);
  const goal = [
    line("objective", "Objective", { required: true, hint: "What must be true when it is done." }),
    area("detail", "Detail (optional)", { hint: "All else that a worker should know." }),
  ];
  const tests = [
    stored.map(([tag, test], index) => testFields(`Test ${index + 1}`, tag, kinds, testValues(test))),
    Array.from({ length: blanks }, (_, index) => {
      const number = stored.length + index + 1;
      const fields = testFields(`Test ${number}`, `${index + 1}`, kinds);
      return number === 1
        ? fields
        : html`<details class="another"><summary>Add test ${number}</summary>${fields}</details>`;
    }),
    isNew && checkbox("red_first", "Red first: run the tests now, and refuse the task if they already pass"),
  ];
  const options = [
    isNew && line("task_id", "Id", { placeholder: "fix-login", hint: "Left blank, the server makes one." }),
    line("depends_on", "Depends on", { hint: "Task ids, with commas or spaces between." }),
    fieldRow(
      line("priority", "Priority", { type: "number", placeholder: "5", hint: "1 is leased first." }),
      line("max_attempts", "Attempts", { type: "number", placeholder: "5", hint: "Then it waits for you." }),
    ),
    runsCommands &&
      line("machine", "Machine", { hint: "The joined machine that has its files, and runs its commands." }),
    namesPaths &&
      area("protected", "Protected paths", { hint: "Files and folders that must not change, one a line." }),
    namesPaths && values.protected && !isNew && checkbox("retake", "Protect them as they are now"),
    fold(
      "More options",
      values.setup ||
        values.unprotected ||
        values.capabilities ||
        values.evidence_required ||
        values.replaces,
      [
        runsCommands &&
          line("setup", "Setup command", { placeholder: "npm ci", hint: "It runs before the tests." }),
        namesPaths &&
          area("unprotected", "Unprotected paths", {
            hint: "Files in which it may change what defines its test commands, such as package.json, one a line.",
          }),
        area("capabilities", "Rows that the worker may call", { hint: "Keys or scope terms, one a line." }),
        line("evidence_required", "Evidence to hand in", { hint: "Names, with commas between." }),
        line("replaces", "Replaces the tests of", {
          hint: "Ids of earlier tasks whose tests need no longer pass.",
        }),
      ],
    ),
  ];
  return html`<div class="columns aside"><div>${card("Goal", goal)}${card("Tests", tests)}</div>${card("Options", options)}</div>`;
}
