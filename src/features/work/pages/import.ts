import { html } from "hono/html";
import { actionForm, button, input, textArea } from "../../../doors/web/forms.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, code } from "../../../doors/web/parts.js";
import { problemOf, refusal } from "../../../doors/web/problems.js";
import { GrammarError } from "../../../kernel/errors.js";
import { OVER_BUDGET, within } from "../../../kernel/metering/meter.js";
import { counted } from "../../../util/wording.js";
import { placedInFile, tasksIn } from "../task-file.js";
import { waysToAdd } from "./write.js";

/** The file is read on the serving thread. This allows several hundred tasks. */
const BUDGET = { steps: 5_000_000, countsRisks: true };
const TOO_LARGE = "Split it, or add it from a terminal with grammar work add.";
const NAME = "The file";

const EXAMPLE = `- id: parser
  objective: Dates are parsed
  acceptance:
    command: npm test
  protected: test
- objective: The notes say so
  depends_on: parser
  acceptance:
    call: OBJECT_READ
    args: [NOTES.md]
    expect: contains "dates"`;

export async function importScreen(context: PageContext): Promise<Screen> {
  const form = actionForm({
    id: "import-tasks",
    action: "task-import",
    ifTooLarge: TOO_LARGE,
    fields: [
      input("file", "File", { type: "file", hint: "YAML or JSON." }),
      textArea("text", "Or paste it", { source: true }),
      (await context.mayCall("LOCAL_EXEC")) &&
        input("machine", "Machine (optional)", { hint: "For the tasks that name none." }),
    ],
    buttons: button("Create tasks", { look: "primary" }),
  });
  const example = card("For example", [
    code(EXAMPLE),
    html`<p class="quiet">They may depend on each other in any order. If one is refused, none is created.</p>`,
  ]);
  return {
    title: "New tasks",
    trail: [["Work", context.link("work")]],
    main: html`${waysToAdd(context, "import")}<div class="columns aside"><div class="card">${form}</div>${example}</div>`,
  };
}

export const importTasks: Action = async (context, fields) => {
  const [field, other] = ["file", "text"].filter(fields.optional);
  if (!field) throw refusal("Choose a file, or paste its text.", "file");
  if (other) throw refusal("There is both a file and pasted text. Clear one of them.", other);
  const text = fields.text(field);
  const atField = (error: unknown): never => {
    if (!(error instanceof GrammarError && typeof error.details.line === "number")) throw error;
    // The names in a file are the row's own, so its whole message is wanted.
    const { message } = problemOf(new GrammarError("invalid", error.message, error.fix));
    throw refusal(message.replace(`${NAME}, line`, "Line"), field, error.details.line);
  };
  const read = async () => within(BUDGET, () => tasksIn(text, NAME));
  const sources = await read().catch(atField);
  if (sources === OVER_BUDGET) throw refusal(`That is too much for this page. ${TOO_LARGE}`, field);
  const tasks = sources.map(({ task }) => ({ machine: fields.optional("machine"), ...task }));
  const { total, warnings } = await context
    .call("TASK_IMPORT", { tasks })
    .catch((error) => atField(error instanceof GrammarError ? placedInFile(error, NAME, sources) : error));
  return {
    goto: context.link("work"),
    notice: [`Created ${counted(total, "task")}.`, ...warnings].join(" "),
  };
};
