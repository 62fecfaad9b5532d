import { type JsonObject, tryParseJson } from "../json.js";
import type { InputSchema } from "../row.js";

/** How many arguments a body can give. Those after one marked `x-rest` cannot be in it, as that one takes the rest. */
export function piecesInBody({ "x-arg-order": order, properties }: InputSchema): number {
  const rest = order.findIndex((name) => properties[name]?.["x-rest"] === true);
  return rest < 0 ? order.length : rest + 1;
}

/**
 * Splits a positional body into at most `count` pieces. In the earlier ones `\|` is a pipe and `\\` a
 * backslash; the last takes the rest verbatim.
 */
export function splitBody(body: string, count: number): string[] {
  if (body === "") return [];
  const pieces: string[] = [];
  const separatorOrEscape = /\\[\\|]|\|/g;
  let piece = "";
  let position = 0;
  while (pieces.length < count - 1) {
    const found = separatorOrEscape.exec(body);
    if (!found) break;
    piece += body.slice(position, found.index) + found[0].slice(1);
    position = separatorOrEscape.lastIndex;
    if (found[0] === "|") {
      pieces.push(piece);
      piece = "";
    }
  }
  return [...pieces, piece + body.slice(position)];
}

/** The body that `splitBody` turns into these pieces, for a row that takes `count` arguments. */
export function joinBody(pieces: string[], count: number): string {
  return pieces
    .map((piece, index) => (index === count - 1 ? piece : piece.replace(/[\\|]/g, "\\$&")))
    .join("|");
}

/** An argument marked `x-quoted` may be a JSON string in a body, since a block cannot hold every text as it is. */
export function unquoted(piece: string, property: JsonObject): string {
  const parsed = property["x-quoted"] === true && piece.startsWith('"') ? tryParseJson(piece) : undefined;
  return typeof parsed === "string" ? parsed : piece;
}
