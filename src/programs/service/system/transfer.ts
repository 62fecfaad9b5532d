// Files go from the account to root as lines of JSON. The account opens each itself, so root follows none of its
// links, and what arrives can only be a plain file beneath a folder of root's choosing.
import { appendFileSync, closeSync, mkdirSync, openSync, readSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";

const PIECE_BYTES = 2 ** 16;

/** By the path that each file gets, the path that it has or its content. */
export type Files<Source = string | Buffer> = Map<string, Source>;

type Piece = { path: string; isProgram: boolean; bytes: string };

function* piecesOf(source: string | Buffer): Generator<string> {
  if (typeof source !== "string") return yield source.toString("base64");
  const descriptor = openSync(source, "r");
  try {
    const buffer = Buffer.allocUnsafe(PIECE_BYTES);
    // The first piece makes the file, even if it is empty.
    let length = readSync(descriptor, buffer);
    do {
      yield buffer.toString("base64", 0, length);
      length = readSync(descriptor, buffer);
    } while (length > 0);
  } finally {
    closeSync(descriptor);
  }
}

export async function* send(files: Files): AsyncGenerator<string> {
  for (const [path, source] of files) {
    const isProgram = typeof source === "string" && (statSync(source).mode & 0o100) !== 0;
    for (const bytes of piecesOf(source))
      yield `${JSON.stringify({ path, isProgram, bytes } satisfies Piece)}\n`;
  }
  yield "null\n";
}

/** Takes what one `send` gave into a new folder. `mode` is that of its folders and programs. */
export async function receive(lines: AsyncIterator<string>, folder: string, mode: number): Promise<void> {
  mkdirSync(folder, { mode });
  for (let line = await lines.next(); !line.done; line = await lines.next()) {
    const piece = parseStored<Piece | null>(line.value);
    if (!piece) return;
    if (piece.path.split("/").some((name) => /^\.{0,2}$/.test(name)))
      throw new GrammarError(
        "bad_request",
        `${quoted(piece.path)} is not a path inside a folder.`,
        "Install the package again.",
      );
    const file = join(folder, piece.path);
    mkdirSync(dirname(file), { recursive: true, mode });
    appendFileSync(file, Buffer.from(piece.bytes, "base64"), { mode: piece.isProgram ? mode : mode & 0o666 });
  }
  throw new GrammarError("unavailable", "The files did not all arrive.", "Run the command again.");
}
