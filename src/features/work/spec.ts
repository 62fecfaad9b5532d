import { z } from "zod";
import { isJsonObject, type Json, type JsonObject, parseStored, tryParseJson } from "../../kernel/json.js";
import { KEY_PATTERN, MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { TaskRecord } from "./tables.js";

export const MOST_TESTS = 100;
export const DEFAULTS = { priority: 5, max_attempts: 5 };

export const words = (most: number): z.ZodString => z.string().trim().min(1).max(most);

/**
 * @reference format Tasks
 * A task's `acceptance` tests run in order, on its creator's authority. `{call, args}` passes if the row succeeds,
 * `{url}` if a GET does, and `{command}` if it exits with 0 in the workspace, by default within ten minutes. Any
 * `expect` [checks](formats.md#checks) must hold too. A result's `status` is `passed`, `failed` or `could_not_run` (a
 * timeout, or a missing row or program). Of a hidden test, a worker learns only its invariant, its verdict and the
 * class of its failure. Capabilities that include `D1_QUERY` or `LOCAL_EXEC` give hidden tests away.
 *
 * **Evidence** is an object of up to 100 kB. `args` and `url` take `$evidence.name`, escaped for a URL or `D1_QUERY`. A
 * worker can learn the result of whatever its evidence selects. Commands get `$EVIDENCE_NAME`, `$GRAMMAR_EVIDENCE`
 * (JSON) and `$GRAMMAR_TASK_ID`. Any `inv_` id, or value named `receipt` or `…_receipt`, must be a successful call of
 * this lease.
 *
 * **A worker** needs only a `pfx:WORK_` token and `GET /api/work/bootstrap`, which takes no key and explains the rest.
 * Its `lease_token` reaches the task's capabilities, as far as the creator does, ties their receipts to the task, and
 * dies with the worker's own token. A lease that expires or is revoked returns its task to the queue, and answers
 * `lease_lost`. `WORK_SUBMIT` answers `{accepted, state, results, failure_task}`, and keeps the lease alive while tests
 * run. A `submission` that reads `interrupted` or `failed` counts no attempt, and can be sent again. Run your own
 * workers as another user, or they can read the owner key and hidden tests.
 *
 * **States.** A task is `open` in the queue, and ready once its dependencies have completed. The ready task with the
 * lowest `priority`, and then the oldest, is `leased` next. It ends as `completed`, or as `superseded` if it is closed
 * without passing. An unfinished task is worked on in whichever workspace its computer has, so finish or supersede it
 * before you change `--workspace`. A completed one that may use its files is rechecked only where it was accepted.
 *
 * **Failures.** A refusal or `WORK_FAIL` opens a child task (a repair) for each distinct failure, with the same
 * capabilities and the failed tests. The classes are `expectation`, `error`, `timeout`, `setup`, `conflict`,
 * `missing_evidence` and `protected_changed`. If the holder then passes, the children complete too. Otherwise they can
 * be leased, and the task is `repair_required` until they complete. It is `needs_owner` when attempts run out, repairs
 * go three deep, ten leases expire, a worker sets it aside, a dependency is superseded, or its creator's token dies.
 *
 * **Tokens** can revise, retry, close or replace only tasks that they created, and a lease's token can do none of that.
 * They need `OBJECT_READ` or `LOCAL_EXEC` to set `protected` or `unprotected`, and can give commands only for the
 * computer where `LOCAL_EXEC` runs. If that row moves, revise the task's `machine`, or retry it with `adopt`.
 *
 * **With a `machine`**, commands, protected paths and landing are handled in that machine's workspace, and the server
 * sees only names and hashes. Row tests run where their row does, so test a machine's file with a command. A landing
 * refuses commands for any other computer. A task with commands defaults to `LOCAL_EXEC`'s machine if a token makes it,
 * or the server lacks `--allow-exec`. While a machine is away, its tasks are not leased (`machines_away`), rechecks
 * list them as `unchecked`, and submissions fail with `unavailable` but keep their lease and spend no attempt. New
 * tasks for it cannot have `protected` or `red_first`.
 */

const acceptanceTest = z
  .strictObject({
    call: z.string().trim().toUpperCase().regex(KEY_PATTERN, "it is not a row's key").optional(),
    args: z
      .custom<Json[] | JsonObject | string>(
        (value) => typeof value === "string" || Array.isArray(value) || isJsonObject(value),
      )
      .optional(),
    url: words(8000).optional(),
    command: words(20_000).optional(),
    expect: z.union([z.string(), z.array(z.string()).max(50)]).optional(),
    invariant: words(1000).optional(),
    layer: words(200).optional(),
    timeout_ms: z.int().min(1).max(MAX_TIMEOUT_MS).optional(),
    hidden: z.boolean().optional(),
  })
  .refine(
    ({ call, url, command }) => [call, url, command].filter(Boolean).length === 1,
    "give exactly one of call, url and command",
  )
  .refine(({ call, args }) => call !== undefined || args === undefined, "args goes with call");

export const taskId = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use up to 64 letters, digits, dots, dashes and underscores")
  .describe("the task's id");

/** What an author says about a task, in positional order. */
export const SPEC_FIELDS = {
  objective: words(2000).describe("what must be true when it is done"),
  acceptance: z
    .array(acceptanceTest)
    .min(1, "a task needs at least one test, or nothing could complete it")
    .max(MOST_TESTS)
    .describe(
      "tests, each {call, args}, {url} or {command}, with expect, invariant, layer, timeout_ms, hidden",
    ),
  detail: z.string().max(100_000).optional().describe("all else that a worker should know"),
  priority: z.int().min(0).max(1_000_000).optional().describe("1 is leased first; the default is 5"),
  depends_on: z.array(taskId).max(1000).optional().describe("tasks that must complete first"),
  capabilities: z
    .array(words(2000))
    .max(400)
    .optional()
    .describe("the keys or scope terms that its lease token reaches"),
  evidence_required: z.array(words(200)).max(50).optional().describe("the names that evidence must have"),
  protected: z
    .array(words(1000))
    .max(200)
    .optional()
    .describe("workspace files and folders that must not change"),
  max_attempts: z
    .int()
    .min(1)
    .max(100)
    .optional()
    .describe("failures before it needs the owner; the default is 5"),
};

/** These come last among a row's arguments, whose positions are fixed. */
export const LAST_FIELDS = {
  setup: z
    .string()
    .trim()
    .max(20_000)
    .optional()
    .meta({ description: "a command that runs before the tests, such as npm ci", "x-rest": true }),
  replaces: z.array(taskId).max(1000).optional().describe("earlier tasks whose tests need no longer pass"),
  unprotected: z
    .array(
      words(1000).regex(/^(?![/\\]|[A-Za-z]:)[^*?]*$/, "give a path from the workspace, without wildcards"),
    )
    .max(200)
    .optional()
    .describe("files and folders in which it may change what defines its test commands"),
  machine: z
    .string()
    .trim()
    .max(200)
    .optional()
    .describe("the joined machine that has its files, and runs its commands, setup and landing"),
};

export type AcceptanceTest = z.output<typeof acceptanceTest>;
type SpecDraft = z.output<z.ZodObject<typeof SPEC_FIELDS & typeof LAST_FIELDS>>;
type LastField = keyof typeof LAST_FIELDS;
export type Spec = Required<Omit<SpecDraft, LastField>> & Pick<SpecDraft, LastField>;

export const SPEC_NAMES = Object.keys({ ...SPEC_FIELDS, ...LAST_FIELDS }) as (keyof Spec)[];

export const withDefaults = (draft: SpecDraft): Spec => ({
  detail: "",
  ...DEFAULTS,
  capabilities: [],
  evidence_required: [],
  protected: [],
  ...draft,
  depends_on: [...new Set(draft.depends_on)],
  machine: draft.machine || undefined,
});

/** Whether a revision of these fields makes the task's failures out of date. */
export const dropsRepairs = (fields: object): boolean =>
  Object.keys(fields).some((name) => !["objective", "detail", "priority", "max_attempts"].includes(name));

export const specOf = (task: Pick<TaskRecord, "spec">): Spec => parseStored<Spec>(task.spec);

export type Failure = { failure_class: string; layer: string; invariant: string };

/** The row that runs a test. */
export const keyOf = ({ call, url }: AcceptanceTest): string => call ?? (url ? "HTTP_FETCH" : "LOCAL_EXEC");

export const runsCommands = ({ setup, acceptance }: Pick<Spec, "setup" | "acceptance">): boolean =>
  Boolean(setup) || acceptance.some((test) => keyOf(test) === "LOCAL_EXEC");

/** People copy checks from TESTS lines, where they start with `expect`. */
export const checksOf = ({ expect = [] }: AcceptanceTest): string[] =>
  [expect].flat().map((line) => line.replace(/^\s*expect\s+/i, ""));

/** A call's arguments as a person writes them. Anything but a JSON list or object is a body. */
export const argsOf = (text: string): Json => (/^\s*[[{]/.test(text) ? (tryParseJson(text) ?? text) : text);

/** A bare key among a task's capabilities stands for that row. */
export const scopeTermsOf = ({ capabilities }: Spec): string[] =>
  capabilities.map((term) =>
    term.includes(":") || term === "read" || term === "act" ? term : `row:${term}`,
  );

export type TestResult = {
  passed: boolean;
  status: "passed" | "failed" | "could_not_run";
  invariant: string;
  layer: string;
  failure_class?:
    | "expectation"
    | "error"
    | "timeout"
    | "missing_evidence"
    | "protected_changed"
    | "conflict"
    | "setup";
  conflicts?: string[];
  message?: string;
  output?: string;
  receipt?: string;
  hidden?: boolean;
  /** False for an earlier task's test that did not pass without this work either. */
  blocking?: false;
};

/** Whether a result refuses the work. */
export const blocks = ({ passed, blocking }: ShownResult): boolean => !passed && blocking !== false;

/** The result of a submission that is refused before, or despite, its tests. */
export const refusal = (
  failure_class: TestResult["failure_class"],
  layer: string,
  invariant: string,
  message: string,
): TestResult => ({ passed: false, status: "failed", failure_class, layer, invariant, message });

/** What a test shows, when its author has not said. */
export const defaultInvariant = (test: AcceptanceTest): string =>
  checksOf(test).join(" and ") || `${test.command ?? test.url ?? test.call} succeeds`;

/** The usual default names the test's row and checks, which would reveal a hidden test. */
export const hiddenInvariant = (test: AcceptanceTest, index: number): string =>
  test.invariant ?? `hidden test ${index + 1} passes`;

/** Of a hidden test's result, a worker is told only `passed`, `blocking` and `invariant`. */
export type ShownResult = Pick<TestResult, "passed" | "invariant"> & Partial<TestResult>;

export const redactTests = (tests: AcceptanceTest[]): AcceptanceTest[] =>
  tests.map((test, index) =>
    test.hidden ? { hidden: true, invariant: hiddenInvariant(test, index) } : test,
  );

export const redactResults = (results: ShownResult[]): ShownResult[] =>
  results.map((result) =>
    result.hidden
      ? { hidden: true, invariant: result.invariant, passed: result.passed, blocking: result.blocking }
      : result,
  );
