import { messageOf, quoted } from "../../errors.js";
import { compileSelect } from "../../select.js";
import { cut, operandOf, quoteEnd } from "./operands.js";
import { type FlowNode, flowError, type Operand, type Place, type Sequence } from "./tree.js";

const MAX_NESTING = 32;
const MAX_NODES = 1000;

// Each look ahead is bounded, which keeps the whole parse linear.
const STEP_AHEAD = String.raw`[{\s]{0,200}(?:[A-Z][A-Z0-9_]{0,63}|\?):`;
const KEY = /([A-Z][A-Z0-9_]{0,63}):[ \t]*/y;
const THEN = new RegExp(`>(?=${STEP_AHEAD})`, "y");
const OR = new RegExp(String.raw`\|(?=${STEP_AHEAD})`, "y");
const BINDING = /=>[ \t]{0,200}(\$?[\w-]{1,64})(?=[ \t]{0,200}(?:[>|}\n]|$))/y;
/**
 * @reference format Flow syntax
 * A `flow` row has no `target`, and its steps follow the documentation block. Its result is its last step's. A failure
 * stops it, with `step`, `line`, `column` and `step_receipt`.
 *
 * - `KEY: a | b` calls a row.
 * - `A: x > B: $PREV`, or a new line, runs steps in turn.
 * - `A: x => name` keeps the result as `$name`.
 * - `{ A: x | B: y }` runs branches at once, and gives an array.
 * - `?: TEST: x > A: y | B: z` runs A if TEST succeeds, and otherwise B. With no B, it gives the previous result.
 * - `JSON: items[].id` applies JMESPath to the previous result.
 * - `EACH: A: $PREV` runs A for each of its items.
 * - `MERGE: a=$1, b=$PREV.id` makes an object.
 * - `#` starts a comment line.
 *
 * Keys are in upper case, and names in lower case. Braces may hold whole sequences, and forms nest. A step's body ends
 * with its line. `>` and `|` join steps only outside quotes and before a step, so SQL's `a > 1` is text. A flow may
 * have 1,000 steps, nested 32 deep, and `timeout_ms` covers them all. A failed branch stops the others. Over HTTP,
 * hanging up cancels the flow, unless the request has an `Idempotency-Key`. Writing a flow refuses unknown keys,
 * unbound names and cycles, and a row that a flow names cannot be deleted. `shape: true` shows the plan.
 *
 * **Values.** `$1` is an argument, and `$$` a dollar sign. `$PREV` and `$name` take paths, as in
 * `${PREV.items[-1].id}`. Names bound within `?:` or `EACH` stay there, and those of a parallel branch are known after
 * the braces. Values go in after parsing, so none can change the flow's structure, and an argument that is one
 * reference keeps its value's type. A double-quoted argument is a JSON string, and an object or array is a
 * [template](formats.md#templates). Within a longer argument of `D1_QUERY`, `LOCAL_EXEC` or `HTTP_FETCH`, values are
 * escaped, and one with special characters is refused where it would be read as code again, as in `sh -c` or `eval`. A
 * reference that is the whole argument is not escaped: it is the query, command or address itself.
 *
 * **Authority.** A token that may call a flow needs no right to the rows that it names, and spends one use. A caller
 * who could not have called them all sees only each step's outcome. Rows picked at run time, by `DISPATCH`, `DIR_TEST`,
 * a replay, a script or an agent, use the caller's own scope, spend a use each, and fail the flow if they need
 * approval. A flow takes its steps' strongest effect and sensitivity, unless the owner sets them, and is raised when a
 * step's are. Approval is asked once, before the flow starts, and the call is denied if any row in the flow has been
 * edited since. A token can write a flow only of non-sensitive steps that it may call without approval. That flow runs
 * as the token whoever calls it, and stops working when the token ends, unless the owner edits or restores it. When
 * another token calls it, it can pick at run time only `http` and `mcp` rows that both tokens may call, and spends a use
 * of each. Any other row would act on the writer's articles, tasks or receipts.
 */

/** As in SQL and JMESPath. An apostrophe within a word opens nothing. */
const SINGLE_QUOTED = /(?<!\w)'[^'\n]{0,1000}'(?!\w)/y;
const BLANK = /\s*/y;
const SPACES = /[ \t]*/y;

/** What may end a step's body, beside the end of its line, `>` and `=>`. */
type Within = { depth: number; braces: boolean; branches: boolean };

/**
 * Parses a flow whose first line is line `firstLine` of its row's content. The grammar is:
 *
 *   flow        = sequence ;
 *   sequence    = item , { ( ">" | newline ) , item } ;
 *   item        = operand , [ "=>" , name ] ;
 *   operand     = group | conditional | "EACH:" , operand | "JSON:" , jmespath | merge | step ;
 *   group       = "{" , sequence , { "|" , sequence } , "}" ;
 *   conditional = "?:" , operand , ">" , operand , [ "|" , operand ] ;
 *   merge       = "MERGE:" , member , "=" , argument , { "," , member , "=" , argument } ;
 *   step        = key , ":" , [ argument , { "|" , argument } ] ;
 *   argument    = json_string | text ;
 *   reference   = "$" , source | "${" , source , "}" ;
 *   source      = digits | ( "PREV" | name ) , { "." , field | "[" , integer , "]" } ;
 *   key         = upper , { upper | digit | "_" } ;
 *   name        = ( lower | "_" ) , { lower | digit | "_" } ;
 */
export function parseFlow(text: string, firstLine: number): Sequence {
  // A comment is emptied, not removed, so that lines keep their numbers.
  return new Parser(
    text
      .split("\n")
      .map((line) => (line.trimStart().startsWith("#") ? "" : line))
      .join("\n"),
    firstLine,
  ).flow();
}

class Parser {
  private at = 0;
  private lineStart = 0;
  private nodes = 0;

  constructor(
    private readonly text: string,
    private line: number,
  ) {}

  flow(): Sequence {
    const sequence = this.sequence({ depth: 0, braces: false, branches: false });
    if (this.at < this.text.length) throw this.unexpected('">" or a new line, and then a step');
    return sequence;
  }

  private sequence(within: Within): Sequence {
    const sequence: Sequence = [];
    for (;;) {
      sequence.push({ node: this.operand(within), binds: this.binding() });
      const { line } = this;
      this.take(BLANK);
      const next = this.text[this.at];
      if (!this.take(/>/y) && (this.line === line || next === undefined || next === "|" || next === "}"))
        return sequence;
    }
  }

  private operand(outer: Within): FlowNode {
    this.take(BLANK);
    const { place } = this;
    const within = { ...outer, depth: outer.depth + 1 };
    if (within.depth > MAX_NESTING || ++this.nodes > MAX_NODES) {
      throw flowError(
        place,
        `A flow may have ${MAX_NODES} steps, nested ${MAX_NESTING} deep.`,
        "Move some into another flow.",
      );
    }
    if (this.take(/\{/y)) return this.parallel({ ...within, braces: true, branches: true }, place);
    if (this.take(/\?:/y)) return this.conditional({ ...within, branches: true }, place);
    const key = this.take(KEY)?.[1];
    if (key === undefined) throw this.unexpected("a step such as KEY: arguments");
    if (key === "EACH") return { kind: "each", each: this.operand(within), place };
    const bodyPlace = this.place;
    const body = this.body(within);
    if (key === "MERGE") return { kind: "merge", members: membersOf(body, bodyPlace), place };
    if (key !== "JSON") return { kind: "step", key, body, bodyPlace, place };
    try {
      compileSelect(body);
    } catch (error) {
      throw flowError(bodyPlace, messageOf(error), "Write JMESPath, such as items[].id.");
    }
    return { kind: "json", expression: body, place };
  }

  private parallel(within: Within, place: Place): FlowNode {
    const branches = [this.sequence(within)];
    while (this.take(/\|/y)) branches.push(this.sequence(within));
    if (this.take(/\}/y)) return { kind: "parallel", branches, place };
    throw this.at < this.text.length
      ? this.unexpected('"|" or "}"')
      : flowError(place, 'This "{" is never closed.', 'Add its "}".');
  }

  private conditional(within: Within, place: Place): FlowNode {
    const test = this.operand(within);
    this.take(BLANK);
    if (!this.take(/>/y)) throw this.unexpected('">" and the step to run if the test succeeds');
    const onSuccess = this.operand(within);
    const mark = { at: this.at, line: this.line, lineStart: this.lineStart };
    this.take(BLANK);
    if (this.take(OR))
      return { kind: "conditional", test, onSuccess, onFailure: this.operand(within), place };
    Object.assign(this, mark);
    return { kind: "conditional", test, onSuccess, place };
  }

  private body({ braces, branches }: Within): string {
    const { text, at: start } = this;
    let open = 0;
    let quotesClose = true;
    for (; this.at < text.length && text[this.at] !== "\n"; this.at++) {
      const char = text[this.at];
      if (char === "\\" && text[this.at + 1] !== "\n") this.at++;
      else if (char === '"' && quotesClose) {
        const end = quoteEnd(text, this.at);
        quotesClose = end !== undefined;
        this.at = (end ?? this.at + 1) - 1;
      } else if (char === "'") this.at += (this.sees(SINGLE_QUOTED)?.[0].length ?? 1) - 1;
      else if (char === "{") open++;
      else if (char === "}" && open > 0) open--;
      else if (
        char === "}" ? braces : this.sees(char === "|" && branches ? OR : char === "=" ? BINDING : THEN)
      )
        break;
    }
    this.at = Math.min(this.at, text.length);
    return text.slice(start, this.at).trimEnd();
  }

  private binding(): string | undefined {
    this.take(SPACES);
    const { place } = this;
    const name = this.take(BINDING)?.[1];
    if (name === undefined || /^[a-z_][a-z0-9_]*$/.test(name)) return name;
    throw flowError(
      place,
      `${quoted(name)} cannot be a binding.`,
      "Write a lower-case name with no dollar sign, as in => users.",
    );
  }

  private sees(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    return pattern.exec(this.text);
  }

  private take(pattern: RegExp): RegExpExecArray | null {
    const found = this.sees(pattern);
    for (const { index } of found?.[0].matchAll(/\n/g) ?? []) {
      this.line++;
      this.lineStart = this.at + index + 1;
    }
    this.at += found?.[0].length ?? 0;
    return found;
  }

  private get place(): Place {
    return { line: this.line, column: this.at - this.lineStart + 1 };
  }

  private unexpected(wanted: string): Error {
    const [rest = ""] = this.text.slice(this.at, this.at + 30).split("\n");
    const found = rest === "" ? "the flow ends" : `found ${quoted(rest)}`;
    return flowError(
      this.place,
      `Expected ${wanted}, but ${found}.`,
      "Write each step as an upper-case key, a colon and its arguments, on one line.",
    );
  }
}

function membersOf(body: string, bodyPlace: Place): [string, Operand][] {
  const names = new Set<string>();
  return cut(body, bodyPlace, ",", MAX_NODES).map(([text, place]) => {
    const [assignment, name] = /^([\w-]+) ?= */.exec(text) ?? [];
    if (assignment === undefined || name === undefined || names.has(name)) {
      throw flowError(
        place,
        `${quoted(text)} is not a new name with a value.`,
        "Write MERGE: a=$1, b=$PREV, with double quotes around a value that has a comma.",
      );
    }
    names.add(name);
    return [
      name,
      operandOf(text.slice(assignment.length), { ...place, column: place.column + assignment.length }),
    ];
  });
}
