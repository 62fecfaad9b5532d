import { createWriteStream, lstatSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { resolve } from "node:path";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Context } from "../../../doors/cli/command.js";
import { escapeControls } from "../../../doors/cli/output.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import type { AuditEntry, Schema } from "../../../kernel/store/schema.js";

type ExportOptions = { payloads?: boolean; output?: string };

export async function exportChain(context: Context<ExportOptions>): Promise<void> {
  const { output, options } = context;
  const file = options.output === "-" ? undefined : options.output;
  const written = { entries: 0, payloads: 0 };
  async function* pages(): AsyncGenerator<string> {
    for await (const lines of linesOfServer(context)) {
      for (const line of lines) written["salt" in line ? "payloads" : "entries"]++;
      const text = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
      yield !file && output.stdout.isTTY ? escapeControls(text) : text;
    }
  }
  if (file) await save(pages(), resolve(context.cwd, file));
  else if (!(await print(pages(), output.stdout))) return;

  if (file && output.json) output.printJson({ ok: true, ...written, saved: file });
  else if (!output.json) {
    const payloads = options.payloads ? ` and ${written.payloads} payloads` : "";
    output.note(`Exported entries 1 to ${written.entries}${payloads}${file ? `, in ${file}` : ""}.`);
  }
}

/** Each page waits for the one before it to be taken. False when the reader has left. */
async function print(pages: AsyncIterable<string>, stdout: Writable): Promise<boolean> {
  for await (const text of pages) {
    if (await new Promise((done) => stdout.write(text, done))) return false;
  }
  return true;
}

/** Half an export would verify as a shorter chain, so a file gets its name only once it is whole. */
async function save(pages: AsyncIterable<string>, file: string): Promise<void> {
  const isLinkOrDevice = lstatSync(file, { throwIfNoEntry: false })?.isFile() === false;
  const draft = isLinkOrDevice ? undefined : `${file}.${process.pid}.partial`;
  try {
    await pipeline(pages, createWriteStream(draft ?? file, { mode: 0o600, flush: !isLinkOrDevice }));
    if (draft) await rename(draft, file);
  } catch (error) {
    if (draft) await rm(draft, { force: true });
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "unavailable",
      `The export was not saved: ${messageOf(error)}`,
      "Give --output a file that you can write, on a disk with room.",
    );
  }
}

const ENTRIES_A_PAGE = 2000;

type Payload = Schema["payloads"];

/** The lines of an export, a page at a time. A busy server's chain has no end, so this stops once past the head that it first saw. */
export async function* linesOfServer({
  client,
  output,
  options,
}: Context<{ payloads?: boolean }>): AsyncGenerator<(AuditEntry | Payload)[]> {
  let end: number | undefined;
  for (let after = 0; ; ) {
    const page = await client.call("AUDIT_LIST", {
      after,
      limit: ENTRIES_A_PAGE,
      payloads: options.payloads,
    });
    end ??= page.total;
    const payloads = new Map(page.payloads?.map((payload) => [payload.seq, payload]));
    yield page.entries.flatMap((entry) => {
      const payload = payloads.get(entry.seq);
      return payload ? [entry, payload] : entry;
    });
    if (page.next === null || page.next >= end) return;
    after = page.next;
    output.progress(`Read ${after} of ${end} entries`);
  }
}
