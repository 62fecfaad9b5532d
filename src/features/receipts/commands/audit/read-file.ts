import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { parse as parseStrictly } from "lossless-json";
import type { Context } from "../../../../doors/cli/command.js";
import { GrammarError, messageOf } from "../../../../kernel/errors.js";
import type { Json } from "../../../../kernel/json.js";
import { encodingOf } from "../../../../kernel/unicode.js";

/** Undefined stands for a line that is not JSON. */
export type Lines = (Json | undefined)[];

export const unreadable = (file: string, error: unknown): GrammarError =>
  new GrammarError("bad_request", `${file} cannot be read: ${messageOf(error)}`, "Check the path.");

/** The lines of an export, or of standard input for `-`, as many at a time as one read gives. */
export async function* linesOfFile(context: Context, file: string): AsyncGenerator<Lines> {
  let unfinished = "";
  try {
    for await (const text of decoded(
      file === "-" ? context.stdin : createReadStream(resolve(context.cwd, file)),
    )) {
      const lines = text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() as string;
      yield parsed(lines);
    }
  } catch (error) {
    throw unreadable(file, error);
  }
  yield parsed([unfinished]);
}

/** UTF-8, or the UTF-16 that Windows tools write, which the first two bytes tell apart. */
async function* decoded(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let start = Buffer.alloc(0);
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  for await (const chunk of chunks) {
    if (decoder) yield decoder.decode(chunk, { stream: true });
    else {
      start = Buffer.concat([start, chunk]);
      if (start.length < 2) continue;
      decoder = new TextDecoder(encodingOf(start));
      yield decoder.decode(start, { stream: true });
    }
  }
  yield decoder?.decode() ?? start.toString();
}

const parsed = (lines: string[]): Lines =>
  lines
    .map((line) => line.trim())
    .filter(Boolean)
    .map(parseLine);

function parseLine(line: string): Json | undefined {
  try {
    const value = JSON.parse(line) as Json;
    // A repeated name would show a reader one value and the hash another. Only the slow parser refuses it.
    if (JSON.stringify(value) !== line) parseStrictly(line);
    return value;
  } catch {
    return undefined;
  }
}
