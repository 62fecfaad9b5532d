import { nextTurn, pacer } from "../util/time.js";
import {
  ANY_SHAPE,
  endOfString,
  type Json,
  type JsonLimits,
  type JsonObject,
  knownTextOf,
  knownTexts,
  parseJson,
  parseStored,
  ShapeCheck,
  stringifyJson,
  withoutBom,
} from "./json.js";

const PIECE_CHARS = 32_768;

interface Options {
  /** Also writes the text of each large object and list, for `stringifyJson` to find. */
  keepText?: boolean;
  pieceChars?: number;
  /** Awaited between pieces. */
  giveWay?: () => Promise<void>;
}

/** `parseJson` for text that may be long: other requests are served between its pieces. */
export async function parseInTurns(
  source: string,
  limits: JsonLimits,
  { keepText = false, pieceChars = PIECE_CHARS, giveWay = nextTurn }: Options = {},
): Promise<Json> {
  if (source.length <= pieceChars) return parseJson(source, limits);
  const text = withoutBom(source);
  const pace = pacer(giveWay);
  await giveWay();
  const shape = new ShapeCheck(text, limits);
  for (let end = 0; limits !== ANY_SHAPE && end < text.length; end += pieceChars) {
    shape.readTo(Math.min(end + pieceChars, text.length));
    await pace();
  }
  const parser = new PieceParser(text, pieceChars, keepText);
  while (parser.advance()) await pace();
  const value = parser.finish();
  await giveWay();
  return value;
}

/** An answer's text, which takes its result's as already written. */
export function stringifyAnswer(answer: Record<string, unknown>): string {
  const result = knownTextOf(answer.result);
  if (!result) return stringifyJson(answer);
  return `${stringifyJson({ ...answer, result: undefined }).slice(0, -1)},"result":${result}}`;
}

/** An object or list that is being read. One that closes within a piece is left for its parent to parse. */
interface Open {
  start: number;
  /** Where its unparsed members begin, and where the last of them does. */
  from: number;
  member: number;
  value?: Json[] | JsonObject;
  /** Its members' text so far. Null when it is not kept, or a later member has replaced an earlier one. */
  written: string | null;
  /** The value of the last member, if that was built in pieces. */
  inner?: { start: number; end: number; value: Json };
}

const malformed = (index: number): SyntaxError => new SyntaxError(`Unexpected text at position ${index}`);

/** Only finds the commas at which to cut. Every character is still read, and judged, by the ordinary parser. */
class PieceParser {
  private index = 0;
  private readonly open: Open[] = [];
  private root: Open["inner"];

  constructor(
    private readonly text: string,
    private readonly pieceChars: number,
    private readonly keepText: boolean,
  ) {}

  /** Reads about one piece, and says whether there is more. */
  advance(): boolean {
    const { text, open } = this;
    let { index } = this;
    for (const end = Math.min(index + this.pieceChars, text.length); index < end; index++) {
      const char = text[index];
      if (char === '"') index = endOfString(text, index);
      else if (char === "[" || char === "{")
        open.push({
          start: index,
          from: index + 1,
          member: index + 1,
          written: this.keepText ? "" : null,
          value: undefined,
          inner: undefined,
        });
      else if (char === "," || char === "]" || char === "}") this.endMember(index);
    }
    this.index = index;
    return index < text.length;
  }

  finish(): Json {
    const { text, root } = this;
    if (this.open.length > 0) throw malformed(text.length);
    if (!root) return parseStored(text);
    parseJson(` ${text.slice(0, root.start)}[]${text.slice(root.end)}`);
    return root.value;
  }

  private endMember(index: number): void {
    const current = this.open.at(-1);
    if (!current) throw malformed(index);
    const isLast = this.text[index] !== ",";
    if (current.inner) this.addInner(current, current.inner, index);
    else if (index - current.from > this.pieceChars || (isLast && current.value))
      this.addPiece(current, index);
    current.member = index + 1;
    if (!isLast) return;
    this.open.pop();
    const { start, value, written } = current;
    if (!value) return;
    const [opener, closer] = Array.isArray(value) ? "[]" : "{}";
    if (this.text[index] !== closer) throw malformed(index);
    if (written !== null) knownTexts.set(value, opener + written + closer);
    const built = { start, end: index + 1, value };
    const parent = this.open.at(-1);
    if (parent) parent.inner = built;
    else this.root = built;
  }

  private addPiece(current: Open, end: number): void {
    const members = this.text.slice(current.from, end);
    const isWhole = !current.value && this.text[end] !== ",";
    if (!isWhole && members.trim() === "") throw malformed(end);
    const piece = this.parseMembers(current, members);
    this.add(current, piece, current.written === null ? "" : stringifyJson(piece).slice(1, -1));
    current.from = end + 1;
  }

  private addInner(current: Open, inner: NonNullable<Open["inner"]>, end: number): void {
    const { text } = this;
    if (current.member > current.from) this.addPiece(current, current.member - 1);
    const outline = this.parseMembers(
      current,
      `${text.slice(current.member, inner.start)}[]${text.slice(inner.end, end)}`,
    );
    const written = knownTextOf(inner.value);
    if (written === undefined) current.written = null;
    const [name = ""] = Object.keys(outline);
    if (Array.isArray(outline)) this.add(current, [inner.value], written ?? "");
    else this.add(current, { [name]: inner.value }, `${stringifyJson(name)}:${written ?? ""}`);
    current.from = end + 1;
    current.inner = undefined;
  }

  private parseMembers({ start }: Open, members: string): Json[] | JsonObject {
    try {
      return parseStored(this.text[start] === "[" ? `[${members}]` : `{${members}}`);
    } catch (error) {
      // A position within a piece would mislead.
      throw error instanceof SyntaxError ? new SyntaxError("The JSON is malformed") : error;
    }
  }

  private add(current: Open, piece: Json[] | JsonObject, written: string): void {
    const { value } = current;
    if (current.written !== null) current.written += value ? `,${written}` : written;
    if (!value) current.value = piece;
    else if (Array.isArray(value)) for (const item of piece as Json[]) value.push(item);
    else {
      for (const [name, item] of Object.entries(piece)) {
        if (Object.hasOwn(value, name)) current.written = null;
        // Assigning would treat `__proto__` as the prototype.
        Object.defineProperty(value, name, {
          value: item,
          enumerable: true,
          writable: true,
          configurable: true,
        });
      }
    }
  }
}
