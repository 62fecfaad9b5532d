import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { GrammarError } from "../../kernel/errors.js";
import { decodeUnicode } from "../../kernel/unicode.js";
import type { InputStream, OutputStream } from "./host.js";
import type { Output } from "./output.js";

type Prompter = { stdin: InputStream; output: Output };

/** Asks a question that is answered yes or no. The end of the input means no. */
export function confirm({ stdin, output }: Prompter, question: string): Promise<boolean> {
  const lines = createInterface({ input: stdin, output: output.stderr });
  return new Promise((resolve) => {
    lines.once("close", () => resolve(false));
    lines.question(`${question} [y/N] `, (answer) => {
      resolve(/^y(?:es)?$/i.test(answer.trim()));
      lines.close();
    });
  });
}

/** Reads a secret from standard input, so that it is in no process list and no shell history. */
export async function readSecret({ stdin, output }: Prompter, prompt: string): Promise<string> {
  const value = stdin.isTTY
    ? await askHidden(stdin, output.stderr, prompt)
    : decodeUnicode(await buffer(stdin))?.replace(/\r?\n$/, "");
  if (value) return value;
  throw new GrammarError(
    "bad_request",
    value === undefined ? "The value is not UTF-8 or UTF-16 text." : "No value was given.",
    "Type it at the prompt, or pipe it to standard input.",
  );
}

function askHidden(stdin: InputStream, stderr: OutputStream, prompt: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: stdin, output: nowhere, terminal: true, historySize: 0 });
  stderr.write(prompt);
  return new Promise((resolve) => {
    lines.once("line", (line) => {
      resolve(line);
      lines.close();
    });
    lines.once("close", () => {
      stderr.write("\n");
      resolve("");
    });
  });
}
