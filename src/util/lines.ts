export interface LineLimit {
  maxChars: number;
  exceeded(): Error;
}

/** Splits at line feeds only. Node's readline also splits at U+2028, which JSON text may contain. */
export async function* linesOf(chunks: AsyncIterable<Uint8Array>, limit?: LineLimit): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let unfinished = "";
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    const first = unfinished + lines[0];
    if (limit && first.length > limit.maxChars) throw limit.exceeded();
    lines[0] = first;
    unfinished = lines.pop() as string;
    yield* lines;
  }
  if (unfinished !== "") yield unfinished;
}

export const LINE_END = /\r\n?|\n/g;

export const toLf = (text: string): string => text.replace(/\r\n?/g, "\n");
