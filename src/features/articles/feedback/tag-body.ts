// Reads a critique's positional body as chat models write it. They seldom escape the bars in their prose, so the ids
// are read from the left, the hash from the right, and all that lies between is text. No name is read from it, since
// nothing tells `Use Map|Set` from `Too vague|Ada`. The invitation or the paste says who is speaking.
import { isJsonObject, type JsonLimits, type JsonObject, tryParseJson } from "../../../kernel/json.js";
import { splitBody } from "../../../kernel/syntax/body.js";
import type { CritiqueKey } from "./critic.js";

const LEADING: Record<CritiqueKey, string[]> = {
  BLOCK_COMMENT: ["block_id"],
  BLOCK_VERDICT: ["block_id", "verdict"],
  BLOCK_SUGGEST: ["article_slug", "block_id", "expected_hash", "kind"],
};

const HASH = /^[0-9a-f]{64}$/i;
const ESCAPE_CODE_OR_BAR = /\\[\\|]|`[^`\n]*`|\|/g;
const FLAT_OBJECT = /^\s*\{[^"{}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"{}]*)*\}\s*(?=\||$)/s;
/** One escaped backslash before a letter that is far likelier to begin a command or a folder than to be an escape. */
const TEX_OR_PATH = /(?<!\\)\\\\(?:[bft]|r(?!\\))|(?:\$[^$\\]*|\b[A-Z]:)\\\\n[a-z]/;
const SENTENCE_END = /[.!?。！？]["'”’)]?$/;

const unescaped = (text: string): string => text.replace(/\\([\\|])/g, "$1").trim();

/** Gives the arguments by name. `speaker` is the name that the critic is already known by. */
export function readTagBody(
  key: CritiqueKey,
  body: string,
  speaker: string | null | undefined,
  limits: JsonLimits,
): JsonObject {
  const names = LEADING[key];
  const pieces = splitBody(body.trim(), names.length + 1);
  const args: JsonObject = Object.fromEntries(
    pieces.slice(0, names.length).map((piece, index) => [names[index], piece.trim()]),
  );
  let rest = pieces[names.length] ?? "";
  if (key === "BLOCK_SUGGEST") [args.payload, rest] = takePayload(rest, limits);
  const parts = splitAtBars(rest);
  const pin = key === "BLOCK_SUGGEST" ? undefined : takePin(parts);
  const said = { [key === "BLOCK_COMMENT" ? "body" : "note"]: textOf(parts, speaker) };
  return Object.fromEntries(Object.entries({ ...args, ...pin, ...said }).filter(([, value]) => value !== ""));
}

/** Splits at each bar that is neither escaped nor in a code span. Joining the parts gives the text again. */
function splitAtBars(text: string): string[] {
  const bars = [...text.matchAll(ESCAPE_CODE_OR_BAR)].flatMap((found) =>
    found[0] === "|" ? found.index : [],
  );
  return [-1, ...bars].map((bar, index) => text.slice(bar + 1, bars[index]));
}

/** A payload ends where its JSON does. Gives it, and what follows. */
function takePayload(text: string, limits: JsonLimits): [JsonObject | string, string] {
  const [escaped = "", afterEscaped = ""] = splitBody(`${text}|`, 2);
  const documented = tryParseJson(escaped, limits);
  const [written = ""] = FLAT_OBJECT.exec(text) ?? [];
  const plain = tryParseJson(
    written.replace(/\\./gs, (pair) => (pair === "\\|" ? "|" : pair)),
    limits,
  );
  // Undoing a body's escapes in JSON that was written without them would turn `\\frac` into a form feed.
  const isPlain = /\\[^|]/.test(written.replaceAll("\\\\", "")) || TEX_OR_PATH.test(written);
  if (isJsonObject(plain) && (isPlain || !isJsonObject(documented)))
    return [plain, text.slice(written.length + 1)];
  return [isJsonObject(documented) ? documented : escaped.trim(), afterEscaped.slice(0, -1)];
}

/** Takes the hash, and any slug after it, off the end. */
function takePin(parts: string[]): JsonObject | undefined {
  const at = parts.findLastIndex((part) => HASH.test(part.trim()));
  if (at < Math.max(0, parts.length - 2)) return undefined;
  const [expected_hash = "", article_slug = ""] = parts.splice(at).map((part) => part.trim());
  return { expected_hash, article_slug };
}

/** All the parts as one text, unless those after the first are only empty values or the speaker's own signature. */
function textOf(parts: string[], speaker: string | null | undefined): string {
  const [first = "", ...others] = parts.map(unescaped);
  const isFinished = first === "" || SENTENCE_END.test(first);
  const addNothing = others.every(
    (part) => part === "" || (isFinished && part.toLowerCase() === speaker?.toLowerCase()),
  );
  return addNothing ? first : unescaped(parts.join("|"));
}
