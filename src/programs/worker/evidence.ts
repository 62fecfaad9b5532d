import { readFileSync, statSync } from "node:fs";
import { messageOf } from "../../kernel/errors.js";
import { isJsonObject, type JsonObject, parseJson } from "../../kernel/json.js";
import { decodeTextFile } from "../../kernel/unicode.js";

const MOST_BYTES = 100_000;

export interface Evidence {
  evidence: JsonObject;
  /** Why the file gave none. */
  problem?: string;
}

export function readEvidence(file: string): Evidence {
  const unusable = (why: string): Evidence => ({ evidence: {}, problem: `Your evidence file ${why}` });
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return unusable("was not written.");
    if (!stats.isFile()) return unusable("was not a plain file.");
    if (stats.size > MOST_BYTES) return unusable(`was over ${MOST_BYTES} bytes.`);
    const text = decodeTextFile(readFileSync(file));
    if (text.trim() === "") return unusable("was empty.");
    const evidence = parseJson(text);
    return isJsonObject(evidence) ? { evidence } : unusable("did not hold a JSON object.");
  } catch (error) {
    return unusable(`could not be read as JSON: ${messageOf(error)}`);
  }
}
