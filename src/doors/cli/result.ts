import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { type Json, type JsonObject, stringifyJson, textOf } from "../../kernel/json.js";
import { isBinary } from "../../kernel/media.js";
import type { Context } from "./command.js";
import { escapeControls } from "./output.js";

export type ResultOptions = { select?: string; output?: string };

/** Prints a call's result, or saves it. Bytes go to a file or a pipe as they are, and never to a terminal. */
export async function deliverResult(
  { options, output, cwd, commandLine }: Context<ResultOptions>,
  answer: { ok: true; result: Json; receipt?: string; preview?: boolean; headers?: JsonObject },
): Promise<void> {
  const { result, receipt = "RECEIPT" } = answer;
  const selection = options.select ? ["--select", options.select] : [];
  const saveLater = commandLine("receipt", "read", receipt, ...selection, "--output", "FILE");
  if (options.output !== undefined) {
    const saved = options.output;
    const bytes = bytesOf(result);
    await writeFile(resolve(cwd, saved), bytes).catch((error: unknown) => {
      throw new GrammarError(
        "unavailable",
        `The result was not saved: ${messageOf(error)}`,
        `Its receipt has it, so nothing need run again: ${saveLater}`,
        { ran: true, receipt },
      );
    });
    if (output.json) output.printJson({ ...answer, result: undefined, saved, bytes: bytes.length });
    else output.note(`Saved ${bytes.length} bytes to ${saved}.`);
  } else if (output.json) output.printJson(answer);
  else if (typeof result === "string") output.print(result);
  else if (!isBinary(result)) output.printJson(result, 2);
  else if (!output.stdout.isTTY) output.stdout.write(bytesOf(result));
  else output.print(`${bytesOf(result).length} bytes of ${result.mime_type}. To save them: ${saveLater}`);
  if (output.json) return;
  for (const [name, value = ""] of Object.entries(answer.headers ?? {}))
    output.note(escapeControls(`${name}: ${textOf(value)}`));
  if (answer.preview) output.note("This is a preview: nothing ran.");
}

function bytesOf(result: Json): Buffer {
  if (isBinary(result)) return Buffer.from(result.base64, "base64");
  return Buffer.from(typeof result === "string" ? result : `${stringifyJson(result, 2)}\n`);
}
