// One call takes one channel, on which each message is a line of JSON. The machine says `ready`, and only then is it
// sent the request. Inputs may follow one way and items the other, until its answer or its failure. Closing cancels.
import { z } from "zod";
import { linesOf } from "../../util/lines.js";
import { type Json, tryParseJson } from "../json.js";
import { type Limits, overLimit } from "../limits.js";
import type { Channel } from "./channel.js";

/** One thing that a server can ask of a machine. Whichever side receives a value checks it against its schema. */
export interface Operation<
  Request extends z.ZodType = z.ZodType,
  Answer extends z.ZodType = z.ZodType,
  Item extends z.ZodType = z.ZodType,
  Input extends z.ZodType = z.ZodType,
> {
  name: string;
  request: Request;
  answer: Answer;
  /** What the machine streams before it answers. */
  item: Item;
  /** What the server streams after its request. */
  input: Input;
}

export function operation<
  Request extends z.ZodType,
  Answer extends z.ZodType,
  Item extends z.ZodType = z.ZodNever,
  Input extends z.ZodType = z.ZodNever,
>(
  name: string,
  schemas: { request: Request; answer: Answer; item?: Item; input?: Input },
): Operation<Request, Answer, Item, Input> {
  return { name, item: z.never(), input: z.never(), ...schemas } as Operation<Request, Answer, Item, Input>;
}

/** Bytes travel as base64. `piecesOf` makes it. */
export const bytes = z.string().transform((text): Uint8Array => Buffer.from(text, "base64"));

const PIECE_BYTES = 192 * 1024;

export function* piecesOf(whole: Uint8Array): Generator<string> {
  for (let start = 0; start < whole.length; start += PIECE_BYTES)
    yield Buffer.from(whole.subarray(start, start + PIECE_BYTES)).toString("base64");
}

/** However low `upstream_bytes` is set, a request and a piece of output still fit. */
const LEAST_MESSAGE_CHARS = 1024 * 1024;

export const sendMessage = (channel: Channel, message: object): Promise<boolean> =>
  channel.write(Buffer.from(`${JSON.stringify(message)}\n`));

/** Undefined stands for a line that is not JSON, as the last one may be when the channel is cut. */
export async function* messagesOf(channel: Channel, limits: Limits): AsyncGenerator<Json | undefined> {
  const maxChars = Math.max(limits.upstream_bytes, LEAST_MESSAGE_CHARS);
  const exceeded = () => overLimit("A message between server and machine", "upstream_bytes", maxChars);
  for await (const line of linesOf(channel.read(), { maxChars, exceeded })) yield tryParseJson(line, limits);
}
