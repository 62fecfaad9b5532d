// Reads a critique's positional body as chat models write it. They seldom escape the bars in their prose, so the ids
// are read from the left, the hash and the name from the right, and what lies between is kept whole.
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { isJsonObject, type JsonLimits, type JsonObject, tryParseJson } from "../../../kernel/json.js";
import { splitBody } from "../../../kernel/syntax/body.js";
import type { CritiqueKey } from "./critic.js";

const LEADING: Record<CritiqueKey, string[]> = {
  BLOCK_COMMENT: ["block_id"],
  BLOCK_VERDICT: ["block_id", "verdict"],
  BLOCK_SUGGEST: ["article_slug", "block_id", "expected_hash", "kind"],
};

const LONGEST_NAME = 100;
const HASH = /^[0-9a-f]{64}$/i;
const ESCAPE_CODE_OR_BAR = /\\[\\|]|`[^`\n]*`|\|/g;
const FLAT_OBJECT = /^\s*\{[^"{}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"{}]*)*\}\s*(?=\||$)/s;
/** One escaped backslash before a letter that is far likelier to begin a command or a folder than to be an escape. */
const TEX_OR_PATH = /(?<!\\)\\\\(?:[bft]|r(?!\\))|(?:\$[^$\\]*|\b[A-Z]:)\\\\n[a-z]/;
const SENTENCE_END = /[.!?。！？]["'”’)]?$/;

const unescaped = (text: string): string => text.replace(/\\([\\|])/g, "$1").trim();

/** What is known of the critic before its body is read. */
export type Known = { slug: string; name?: string | null };

type Style = {
  /** Its separators have space after them, as the bars of prose do. */
  isSpaced: boolean;
  /** A hash followed, so the value before that is in the name's place. */
  isPinned: boolean;
};

/** Gives the arguments by name, and throws where a bar could be read either way. */
export function readTagBody(key: CritiqueKey, body: string, known: Known, limits: JsonLimits): JsonObject {
  const names = LEADING[key];
  const pieces = splitBody(body.trim(), names.length + 1);
  const args: JsonObject = Object.fromEntries(
    pieces.slice(0, names.length).map((piece, index) => [names[index], piece.trim()]),
  );
  let rest = pieces[names.length] ?? "";
  if (key === "BLOCK_SUGGEST") [args.payload, rest] = takePayload(rest, limits);
  const parts = splitAtBars(rest);
  const pin = key === "BLOCK_SUGGEST" ? undefined : takePin(parts, known.slug);
  const actor = takeName(parts, { isSpaced: /^[^|]*\|\s/.test(body), isPinned: pin !== undefined }, known);
  const said = { [key === "BLOCK_COMMENT" ? "body" : "note"]: unescaped(parts.join("|")), actor };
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

/** Takes the hash and the slug off the end, where their form shows that they are not prose. */
function takePin(parts: string[], slug: string): JsonObject | undefined {
  const [hash = "", last = ""] = parts.slice(-2).map((part) => part.trim());
  if (parts.length > 2 && (HASH.test(hash) || (hash === "" && last === slug && parts.length > 3))) {
    parts.length -= 2;
    return { expected_hash: hash, article_slug: last };
  }
  if (parts.length < 2 || !HASH.test(last)) return undefined;
  parts.pop();
  return { expected_hash: last };
}

/** Takes the name off the end, or gives "" if the last part is prose. */
function takeName(parts: string[], { isSpaced, isPinned }: Style, known: Known): string {
  const endsTable = (): boolean => /\n[ \t]*$/.test(parts.findLast((part) => part.includes("\n")) ?? "");
  // Values that were left empty, as against the bar that closes a table's last row.
  while (parts.length > 1 && parts.at(-1)?.trim() === "") {
    if (endsTable() && parts.at(-2)?.trim() !== "") return "";
    parts.pop();
    if (isPinned && parts.at(-1)?.trim() !== "") return "";
  }
  if (parts.length < 2) return "";
  const [before = "", last = ""] = parts.slice(-2);
  const name = unescaped(last);
  const followsDoubleBar = before === "" && parts.length > 2 && !endsTable();
  const isProse =
    (!isSpaced && /^\s/.test(last)) ||
    (followsDoubleBar && (!isPinned || /^\s/.test(last))) ||
    name.length > LONGEST_NAME ||
    /[\n`]/.test(name) ||
    (SENTENCE_END.test(name) && /^\p{Ll}|\s\p{Ll}/u.test(name));
  if (isProse) return "";
  const text = parts.slice(0, -1).join("|").trim();
  const isFinished = text === "" || SENTENCE_END.test(text) || text.endsWith("|");
  const hasOtherValues = !isPinned && parts.slice(1, -1).some((part) => isSpaced || /^\S/.test(part));
  // Plain words in lower case may go on with the sentence, unless they begin as a name does.
  const mayGoOn = /^(?!(?:an?|the) )\p{Ll}\P{Nd}*$/u.test(name) && (isSpaced || !isPinned);
  const isInDoubt = hasOtherValues || mayGoOn || (!isSpaced && /\s$/.test(before));
  if (isInDoubt && !isFinished && name !== known.name) throw ambiguousBar(name);
  parts.pop();
  return name;
}

const ambiguousBar = (name: string): GrammarError =>
  new GrammarError(
    "bad_arguments",
    `It is not clear whether ${quoted(name)}, after the last bar, is the critic's name or more of the text.`,
    "Write \\| for each bar that belongs to the text. If it is the name, end the text before it with a full stop.",
  );
