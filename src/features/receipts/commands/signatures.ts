import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { InvalidArgumentError } from "commander";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { isJsonObject, type JsonObject, tryParseJson } from "../../../kernel/json.js";
import type { Signed } from "../../../kernel/ledger/signer.js";
import type { Checkpoint } from "../../../kernel/ledger/verify.js";
import { decodeUnicode } from "../../../kernel/unicode.js";

/** The parser of --public-key. */
export function publicKeyOf(text: string): string {
  if (/^[0-9a-f]{64}$/i.test(text.trim())) return text.trim().toLowerCase();
  throw new InvalidArgumentError("Write the 64 hex digits of a checkpoint's public_key.");
}

export async function checkSignature(
  statement: Signed<JsonObject>,
  type: "checkpoint" | "receipt",
  publicKey: string | undefined,
): Promise<void> {
  const { hasValidSignature } = await import("../../../kernel/ledger/signer.js");
  const forged = (why: string): GrammarError =>
    new GrammarError(
      "invalid",
      `The ${type} cannot be trusted: ${why}.`,
      "Do not rely on it. Use a copy that nobody else could have changed.",
      { kind: "forged" },
    );
  if (statement.type !== type || !hasValidSignature(statement))
    throw forged("it does not match its signature");
  if (publicKey && statement.public_key !== publicKey)
    throw forged(`it was signed by another key, ${statement.public_key}`);
}

/** Takes the checkpoint itself, or an answer that holds one, and refuses it unless its signature holds. */
export async function readCheckpoint(
  cwd: string,
  file: string,
  publicKey: string | undefined,
): Promise<Checkpoint> {
  const bytes = await readFile(resolve(cwd, file)).catch((error: unknown) => {
    throw unreadable(file, error);
  });
  let found = tryParseJson(decodeUnicode(bytes) ?? "");
  for (const wrapper of ["result", "checkpoint"]) if (isJsonObject(found)) found = found[wrapper] ?? found;
  if (!isJsonObject(found) || found.type !== "checkpoint" || !Number.isInteger(found.seq)) {
    throw new GrammarError(
      "bad_request",
      `${file} does not hold one checkpoint.`,
      "Name a file saved from `grammar audit checkpoint`.",
    );
  }
  const checkpoint = found as Checkpoint;
  await checkSignature(checkpoint, "checkpoint", publicKey);
  return checkpoint;
}

export const unreadable = (file: string, error: unknown): GrammarError =>
  new GrammarError("bad_request", `${file} cannot be read: ${messageOf(error)}`, "Check the path.");
