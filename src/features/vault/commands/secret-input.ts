import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { GrammarError } from "../../../kernel/errors.js";
import { decodeUnicode } from "../../../kernel/unicode.js";

/** Reads a secret from standard input, so that it is in no process list and no shell history. */
export async function readSecret(prompt: string): Promise<string> {
  const value = process.stdin.isTTY
    ? await askUnseen(prompt)
    : decodeUnicode(await buffer(process.stdin))?.replace(/\r?\n$/, "");
  if (value) return value;
  throw new GrammarError(
    "bad_request",
    value === undefined ? "The value is not UTF-8 or UTF-16 text." : "No value was given.",
    "Type it at the prompt, or pipe it to standard input.",
  );
}

function askUnseen(prompt: string): Promise<string> {
  const nowhere = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output: nowhere, terminal: true, historySize: 0 });
  process.stderr.write(prompt);
  return new Promise((resolve) => {
    lines.once("line", (line) => {
      resolve(line);
      lines.close();
    });
    lines.once("close", () => {
      process.stderr.write("\n");
      resolve("");
    });
  });
}
