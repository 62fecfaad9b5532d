import { GrammarError } from "../errors.js";
import { textOf } from "../json.js";
import { type JsonTemplate, type Slot, slotsOfText, type TextTemplate } from "./template.js";

export interface ExecTemplate {
  env: [string, TextTemplate][];
  program: string;
  /** A bare slot spreads an array argument over several elements. */
  args: (TextTemplate | Slot)[];
}

/** Reads an argument vector. As in a shell, leading `NAME=value` elements set the environment. */
export function parseExecTemplate(elements: JsonTemplate[]): ExecTemplate {
  const env: ExecTemplate["env"] = [];
  const words: ExecTemplate["args"] = [];
  for (const word of elements.map(wordOf)) {
    const [first, ...others] = Array.isArray(word) ? word : [];
    const assignment =
      words.length === 0 && typeof first === "string" && /^([A-Za-z_]\w*)=(.*)$/s.exec(first);
    if (assignment) env.push([assignment[1] ?? "", [assignment[2] ?? "", ...others]]);
    else words.push(word);
  }
  const [program, ...args] = words;
  if (!Array.isArray(program) || program.length === 0 || slotsOfText(program).length > 0) {
    throw invalidVector("An exec row must name its program.", 'Write the template as ["git", "log", "$1"].');
  }
  if (args.flatMap(slotsOfWord).some((slot) => "secret" in slot)) {
    throw invalidVector(
      "A vault variable cannot be a program's argument, where other users of the machine could read it.",
      'Pass it in the environment, as in ["API_KEY=$NAME", "program"], or write $$ for a dollar sign.',
    );
  }
  return { env, program: program.join(""), args };
}

function wordOf(element: JsonTemplate): TextTemplate | Slot {
  if ("text" in element) return element.text;
  if ("value" in element) return element.value;
  if ("literal" in element) return [textOf(element.literal)];
  throw invalidVector("An argument vector holds only strings.", "Remove the nested array or object.");
}

const slotsOfWord = (word: TextTemplate | Slot): Slot[] => (Array.isArray(word) ? slotsOfText(word) : [word]);

export function slotsOfCommand({ env, args }: ExecTemplate): Slot[] {
  return [...env.map(([, value]) => value), ...args].flatMap(slotsOfWord);
}

const invalidVector = (message: string, fix: string): GrammarError =>
  new GrammarError("invalid_row", message, fix);
