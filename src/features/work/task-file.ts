import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, member, textOf } from "../../kernel/json.js";
import { badLine, itemsIn } from "../../kernel/syntax/data-items.js";

type SourceTask = { task: JsonObject; line: number };

const SHAPES = "Write one task, a list of tasks, or {tasks: […]}, as `grammar work add --help` shows.";
const NAME_LISTS = [
  "depends_on",
  "capabilities",
  "evidence_required",
  "protected",
  "unprotected",
  "replaces",
];
const TEXT_FIELDS = [
  ...NAME_LISTS,
  "id",
  "task_id",
  "objective",
  "detail",
  "command",
  "setup",
  "machine",
  "invariant",
  "layer",
];
/** Templates quote every value, and YAML 1.1 wrote yes and no. */
const NUMBER_FIELDS = ["priority", "max_attempts", "timeout_ms"];
const SWITCH_FIELDS = ["red_first", "hidden"];
const SWITCHES: JsonObject = { true: true, yes: true, false: false, no: false };
const ABOUT_A_TASK = ["invalid", "invalid_row", "exists", "disabled", "not_found"];

/**
 * @reference format Task files
 * `grammar work add plan.yaml` creates up to 1,000 tasks, all or none, from one task, a list, or `{tasks: […]}`, in
 * YAML or JSON. The fields are those of [`TASK_CREATE`](rows.md#task_create). `id` stands for `task_id`, a single
 * value stands for a list of one, and tasks may depend on each other in any order.
 *
 * ```yaml
 * - id: parser
 *   objective: Dates with a zone are parsed
 *   acceptance:
 *     - command: npm test -- parser
 *   protected: test
 * - objective: The release notes mention zones
 *   depends_on: parser
 *   acceptance:
 *     - call: OBJECT_READ
 *       args: [NOTES.md]
 *       expect: contains "zone"
 * ```
 */

/** The tasks of a YAML or JSON file, each with its line. Whether they are good tasks is the server's to say. */
export function tasksIn(text: string, file: string): SourceTask[] {
  const lineOfId = new Map<Json, number>();
  const items = itemsIn(text, file, { wrapper: "tasks", textFields: TEXT_FIELDS });
  if (items.length === 0) throw new GrammarError("bad_request", `${file} has no tasks.`, SHAPES);
  return items.map(({ item, line }) => {
    if (!isJsonObject(item)) throw badLine(file, line, "This is not a task", SHAPES);
    const { id, task_id = id, acceptance, ...fields } = normalized(item);
    const refuse = (problem: string, fix: string): GrammarError =>
      badLine(file, line, `${labelOf(task_id)}${problem}`, fix);
    if (id !== undefined && id !== task_id) throw refuse("Its id and task_id differ", "Keep one of them.");
    if (task_id !== undefined) {
      const earlier = lineOfId.get(task_id);
      if (earlier) throw refuse(`The task on line ${earlier} has this id too`, "Give each its own id.");
      lineOfId.set(task_id, line);
    }
    const tests = [acceptance ?? []].flat().map((test) => {
      if (isJsonObject(test)) return normalized(test);
      throw refuse("A test does not say what kind it is", "Start it with `command:`, `call:` or `url:`.");
    });
    return { task: { task_id, ...fields, acceptance: tests }, line };
  });
}

function normalized(fields: JsonObject): JsonObject {
  const normalize = (name: string, value: Json): Json => {
    if (typeof value !== "string") return value;
    if (NAME_LISTS.includes(name)) return value === "" ? [] : [value];
    if (NUMBER_FIELDS.includes(name) && /^\d+$/.test(value)) return Number(value);
    return SWITCH_FIELDS.includes(name) ? (member(SWITCHES, value.toLowerCase()) ?? value) : value;
  };
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, value = null]) =>
      value === null ? [] : [[name, normalize(name, value)]],
    ),
  );
}

const labelOf = (id: Json | undefined): string => (id === undefined ? "" : `task ${textOf(id)}: `);

/** The server's refusal of an import, placed at the task that it is about. */
export function placedInFile(error: GrammarError, file: string, tasks: SourceTask[]): GrammarError {
  const { source, problem = error.message } = blamedTask(error, tasks);
  if (!source) return error;
  const place = `${file}, line ${source.line}: ${labelOf(source.task.task_id)}`;
  return new GrammarError(error.code, place + problem, error.fix, { ...error.details, line: source.line });
}

function blamedTask(
  { code, message, details: { argument, cycle } }: GrammarError,
  tasks: SourceTask[],
): { source?: SourceTask; problem?: string } {
  const first = (fits: (task: JsonObject) => boolean): SourceTask | undefined =>
    tasks.find(({ task }) => fits(task));
  const named = (id: Json | undefined): SourceTask | undefined =>
    id === undefined ? undefined : first((task) => task.task_id === id);

  const [, index, id, problem] = /^(?:tasks\[(\d+)\](?:\.|: )|([\w.-]+): )(.*)$/s.exec(message) ?? [];
  const prefixed = index ? tasks[Number(index)] : named(id);
  if (prefixed) return { source: prefixed, problem };
  if (tasks.length === 1 && ABOUT_A_TASK.includes(code)) return { source: tasks[0] };
  if (Array.isArray(cycle)) return { source: named(cycle[0]) };
  const dependency = /^The dependency (\S+)/.exec(message)?.[1];
  if (dependency) return { source: first((task) => [task.depends_on].flat().includes(dependency)) };
  if (typeof argument === "string") return { source: first((task) => Object.hasOwn(task, argument)) };
  return { source: named(/already a task (\S+)\.$/.exec(message)?.[1]) };
}
