import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { parse as parseStrictly } from "lossless-json";
import type { Context } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { ChainVerifier, type Checkpoint, type Verdict } from "../../../kernel/ledger/verify.js";
import { encodingOf } from "../../../kernel/unicode.js";
import { linesOfServer } from "./audit-export.js";
import { readCheckpoint, unreadable } from "./signatures.js";

export type VerifyOptions = { checkpoint?: string; publicKey?: string; payloads?: boolean };

export async function verifyChain(context: Context<VerifyOptions>, file: string | undefined): Promise<void> {
  const { options, output } = context;
  if (options.publicKey && options.checkpoint === undefined) {
    throw new GrammarError(
      "bad_request",
      "--public-key checks a checkpoint, and none was given.",
      "Add --checkpoint FILE.",
    );
  }
  const checkpoint =
    options.checkpoint === undefined
      ? undefined
      : await readCheckpoint(context.cwd, options.checkpoint, options.publicKey);
  const lines = file === undefined ? linesOfServer(context) : linesOfFile(context, file);
  const { fault, ...verdict } = await verdictOn(lines, checkpoint);
  if (fault) {
    const fix = "Keep this copy as it is, and compare it with an earlier export or a backup.";
    throw new GrammarError("invalid", fault.message, fix, { kind: fault.kind, seq: fault.seq });
  }
  if (verdict.entries === 0) {
    throw new GrammarError(
      "invalid",
      "There are no entries to verify, and every server's chain has at least one.",
      "Check that the export succeeded, and that this is its file.",
      { kind: "truncated", seq: 1 },
    );
  }
  const unproven = unprovenBy(verdict, checkpoint, options.publicKey);
  output.result({ ok: true, ...verdict, checkpoint: checkpoint ?? null, unproven }, () =>
    [
      `Entries 1 to ${verdict.entries} are intact and linked${verdict.payloads > 0 ? `, with ${counted(verdict.payloads, "payload")}` : ""}. The head is ${verdict.head_hash}.`,
      ...(checkpoint
        ? [
            `Entry ${checkpoint.seq} matches the checkpoint of ${checkpoint.at}, signed by ${checkpoint.public_key}.`,
          ]
        : []),
      ...unproven,
    ].join("\n"),
  );
}

async function verdictOn(pages: AsyncIterable<Lines>, checkpoint: Checkpoint | undefined): Promise<Verdict> {
  const verifier = new ChainVerifier(checkpoint);
  for await (const lines of pages) if (!lines.every((line) => verifier.add(line))) break;
  return verifier.finish();
}

function unprovenBy(
  { entries }: Verdict,
  checkpoint: Checkpoint | undefined,
  publicKey: string | undefined,
): string[] {
  if (!checkpoint) {
    return [
      "Without --checkpoint, this does not prove that the tail was not cut or the whole chain rewritten.",
    ];
  }
  return [
    entries > checkpoint.seq &&
      `What follows entry ${checkpoint.seq} is newer than the checkpoint, and could have been cut or rewritten.`,
    !publicKey && "Without --public-key, this does not prove who signed the checkpoint.",
  ].filter((line) => line !== false);
}

/** Undefined stands for a line that is not JSON. */
type Lines = (Json | undefined)[];

/** The lines of an export, or of standard input for `-`, as many at a time as one read gives. */
async function* linesOfFile(context: Context, file: string): AsyncGenerator<Lines> {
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
