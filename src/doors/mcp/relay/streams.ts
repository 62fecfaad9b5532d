import { type Json, parseStored } from "../../../kernel/json.js";
import { linesOf } from "../../../util/lines.js";

/** The messages of a response as they arrive. The door writes each event's data on one line. */
export async function* messagesOf(
  response: Response,
  noteEventId?: (id: string) => void,
): AsyncGenerator<Json> {
  const type = response.headers.get("content-type") ?? "";
  if (type.startsWith("text/event-stream") && response.body) {
    for await (const line of linesOf(response.body)) {
      if (/^data: *\S/.test(line)) yield parseStored(line.slice("data:".length));
      else if (line.startsWith("id:")) noteEventId?.(line.slice("id:".length).trim());
    }
    return;
  }
  const text = await response.text();
  if (type.startsWith("application/json") && text !== "") yield parseStored(text);
}
