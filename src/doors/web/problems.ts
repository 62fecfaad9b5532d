// How a form words a refusal. Rows write theirs for programs, so a form shows the reason and drops that advice.
import { misfitOf } from "../../kernel/arguments.js";
import { type ErrorCode, GrammarError, statusOf } from "../../kernel/errors.js";

export interface Problem {
  /** With `followsLabel`, the rest of a sentence that starts with the field's label. */
  message: string;
  followsLabel?: boolean;
  /** The name of the control at which it stands. Without one it stands above the buttons. */
  field?: string;
  line?: number;
}

/** A refusal that is already in its form's words. */
class FormRefusal extends GrammarError {
  constructor(
    readonly problem: Problem,
    cause?: GrammarError,
  ) {
    super(cause?.code ?? "invalid", problem.message, "", cause?.details);
  }
}

/** For an action to throw. */
export const refusal = (message: string, field?: string, line?: number): GrammarError =>
  new FormRefusal({ message, field, line });

/** The statuses of a call that is held, of who is calling or how often, of a conflict, and of the server's own faults. */
const NOT_OF_INPUT = [202, 401, 403, 409, 429, 500];

type Wording = Pick<Partial<Problem>, "field" | "message">;

/**
 * For `catch`, on a row's call. Each key is an argument, a dotted path into one, or an error code, and the most
 * particular one that matches a refusal gives its field, its message or both. `otherwise` is for a
 * refusal of what was typed that names no argument.
 */
export const reword =
  (wordings: Partial<Record<ErrorCode | "otherwise" | (string & {}), Wording>>) =>
  (error: unknown): never => {
    if (!(error instanceof GrammarError)) throw error;
    const path = misfitOf(error)?.path ?? [fieldOf(error) ?? ""];
    const keys = [...path.map((_, index) => path.slice(0, path.length - index).join(".")), error.code];
    if (!fieldOf(error) && !NOT_OF_INPUT.includes(statusOf(error.code))) keys.push("otherwise");
    const found = keys.flatMap((key) => (Object.hasOwn(wordings, key) && wordings[key]) || []);
    const [field, message] = [
      found.find((one) => one.field)?.field,
      found.find((one) => one.message)?.message,
    ];
    if (found.length === 0) throw error;
    const problem = { ...problemOf(error), ...(message && { message, followsLabel: false }) };
    throw new FormRefusal({ ...problem, field: field ?? problem.field }, error);
  };

function fieldOf({ details: { argument, field = argument } }: GrammarError): string | undefined {
  return typeof field === "string" ? field : undefined;
}

const ADVICE: Partial<Record<ErrorCode, string>> = {
  STALE: "Nothing was changed. The page now shows how it stands, and keeps what you typed.",
  scope_mismatch: "If you need it, ask whoever gave you access.",
};

/** Flags, commands, headers, addresses of the API, arguments' names and rows' keys. */
const FOR_PROGRAMS =
  /(?:^|\s)--?[a-z]|`|\/api\/|\b(?:curl|grammar|hash|args|true|false|Authorization)\b|\b[a-z]+_[a-z_]+\b|\b(?:ARTICLE|AUDIT|BLOCK|DIR|GRANT|MACHINE|OBJECT|RECEIPT|REVIEW|SESSION|TASK|TOKEN|VAULT|WORK)_[A-Z]/;

/** A refusal of a row starts with its key, for a batch. A form has only one row. */
const ROWS_KEY = /^[A-Z][A-Z\d_]*: /;

export function problemOf(error: GrammarError): Problem {
  if (error instanceof FormRefusal) return error.problem;
  const { code, message, fix, details } = error;
  const place = { field: fieldOf(error), line: typeof details.line === "number" ? details.line : undefined };
  const misfit = misfitOf(error);
  if (misfit) return { ...place, message: `${misfit.reason}.`, followsLabel: true };
  const cause = message.replace(
    `the limit ${details.limit} (${details.maximum})`,
    `the limit of ${details.maximum}`,
  );
  const advice = ADVICE[code] ?? fix.split(/(?<=\.) (?=[A-Z])/).filter((step) => !FOR_PROGRAMS.test(step));
  const words = [code === "invalid_row" ? cause.replace(ROWS_KEY, "") : cause, advice].flat().join(" ");
  const [start, subject] = /^(\w+) /.exec(words) ?? [];
  return start && subject === place.field
    ? { ...place, message: words.slice(start.length), followsLabel: true }
    : { ...place, message: words };
}
