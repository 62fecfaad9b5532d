import { html } from "hono/html";
import { actionForm, button, checkbox, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { card } from "../../../doors/web/parts.js";
import type { JsonObject } from "../../../kernel/json.js";
import { SEES_WORKSPACE } from "../protected.js";

/** Every test's fields are on the page from the start, and the style sheet unfolds them one at a time. */
const TEST_NUMBERS = Array.from({ length: 10 }, (_, index) => index + 1);

/** A test runs on its creator's authority, so a kind is offered only to those who could run it. */
async function kindsFor({ mayCall }: PageContext): Promise<[string, string][]> {
  const kinds: [string, string][] = [["call", "Call a row"]];
  if (await mayCall("LOCAL_EXEC")) kinds.unshift(["command", "Run a command"]);
  if (await mayCall("HTTP_FETCH")) kinds.push(["url", "Fetch a URL"]);
  return kinds;
}

function testFields(number: number, kinds: [string, string][]): Html {
  const named = (name: string): string => `${name}-${number}`;
  const fields = html`<fieldset class="stack test"><legend>Test ${number}</legend>
${fieldRow(
  select(named("kind"), "Kind", kinds),
  input(named("invariant"), "What it shows (optional)", { placeholder: "the unit tests pass" }),
)}
<div class="for-command">${input(named("command"), "Command", {
    placeholder: "npm test",
    hint: "It runs in the workspace, and must exit with 0.",
  })}</div>
<div class="for-call">${fieldRow(
    input(named("call"), "Row", { placeholder: "ARTICLE_GET" }),
    input(named("args"), "Arguments", {
      hint: "In order, with | between. $evidence.NAME is what the worker hands in.",
    }),
  )}</div>
<div class="for-url">${input(named("url"), "URL", { placeholder: "https://example.com/health" })}</div>
${textArea(named("expect"), "Checks on the result (optional)", {
  source: true,
  hint: html`One a line, such as <code>contains "ready"</code>. With none, it only has to succeed.`,
})}${checkbox(named("hidden"), "Hide this test from workers")}</fieldset>`;
  return number === 1
    ? fields
    : html`<details class="another"><summary>Add test ${number}</summary>${fields}</details>`;
}

export async function newTaskScreen(context: PageContext): Promise<Screen> {
  const kinds = await kindsFor(context);
  const runsCommands = kinds.some(([kind]) => kind === "command");
  const namesPaths = (await Promise.all(SEES_WORKSPACE.map(context.mayCall))).includes(true);
  const goal = [
    input("objective", "Objective", { required: true, hint: "What must be true when it is done." }),
    textArea("detail", "Detail (optional)", { hint: "All else that a worker should know." }),
  ];
  const tests = [
    TEST_NUMBERS.map((number) => testFields(number, kinds)),
    checkbox("red_first", "Red first: run the tests now, and refuse the task if they already pass"),
  ];
  const options = [
    input("task_id", "Id", { placeholder: "fix-login", hint: "Left blank, the server makes one." }),
    input("depends_on", "Depends on", { hint: "Task ids, with commas or spaces between." }),
    namesPaths &&
      textArea("protected", "Protected paths", {
        hint: "Files and folders that must not change, one a line.",
      }),
    namesPaths &&
      textArea("unprotected", "Unprotected paths", {
        hint: "Files in which it may change what defines its test commands, such as package.json, one a line.",
      }),
    input("replaces", "Replaces", { hint: "Ids of earlier tasks whose tests need no longer pass." }),
    textArea("capabilities", "Rows that the worker may call", { hint: "Keys or scope terms, one a line." }),
    input("evidence_required", "Evidence to hand in", { hint: "Names, with commas between." }),
    runsCommands &&
      input("setup", "Setup command", { placeholder: "npm ci", hint: "It runs before the tests." }),
    runsCommands &&
      input("machine", "Machine", { hint: "The joined machine that has its files, and runs its commands." }),
    fieldRow(
      input("priority", "Priority", { type: "number", placeholder: "5", hint: "1 is leased first." }),
      input("max_attempts", "Attempts", { type: "number", placeholder: "5", hint: "Then it waits for you." }),
    ),
  ];
  return {
    title: "New task",
    trail: [["Work", context.link("work")]],
    main: actionForm({
      id: "new-task",
      action: "task-create",
      fields: html`<div class="columns aside"><div>${card("Goal", goal)}${card("Tests", tests)}</div>${card("Options", options)}</div>`,
      buttons: button("Create task", { look: "primary" }),
    }),
  };
}

const LINES = /\n/;

function listOf(text: string, separator: RegExp): string[] | undefined {
  const items = text
    .split(separator)
    .map((item) => item.trim())
    .filter(Boolean);
  return items.length > 0 ? items : undefined;
}

/** A test that was left blank is skipped. One that is half filled goes to the row, which says what it lacks. */
function testOf(fields: Fields, number: number): JsonObject[] {
  const value = (name: string): string | undefined => fields.optional(`${name}-${number}`);
  const kind = value("kind") ?? "command";
  const given = Object.entries({
    [kind]: value(kind),
    args: kind === "call" ? value("args") : undefined,
    expect: listOf(value("expect") ?? "", LINES),
    invariant: value("invariant"),
  }).filter(([, part]) => part !== undefined);
  if (fields.has(`hidden-${number}`) && given.length > 0)
    return [{ ...Object.fromEntries(given), hidden: true }];
  return given.length > 0 ? [Object.fromEntries(given)] : [];
}

export const createTask: Action = async (context, fields) => {
  const { task, warnings } = await context.call("TASK_CREATE", {
    // A blank one is left out, so that the row says that it is missing.
    objective: fields.optional("objective") as string,
    detail: fields.optional("detail"),
    task_id: fields.optional("task_id"),
    setup: fields.optional("setup"),
    machine: fields.optional("machine"),
    priority: fields.optional("priority"),
    max_attempts: fields.optional("max_attempts"),

    acceptance: TEST_NUMBERS.flatMap((number) => testOf(fields, number)),
    depends_on: listOf(fields.text("depends_on"), /[\s,]/),
    protected: listOf(fields.text("protected"), LINES),
    unprotected: listOf(fields.text("unprotected"), LINES),
    replaces: listOf(fields.text("replaces"), /[\s,]/),
    capabilities: listOf(fields.text("capabilities"), LINES),
    evidence_required: listOf(fields.text("evidence_required"), /,/),
    red_first: fields.has("red_first"),
  });
  return {
    goto: context.link(["work", "task", task.task_id]),
    notice: ["The task is created.", ...warnings].join(" "),
  };
};
