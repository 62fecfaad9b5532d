import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type JsonObject } from "../../kernel/json.js";
import { badLine, itemsIn } from "../../kernel/syntax/data-items.js";
import { decodeTextFile } from "../../kernel/unicode.js";

export const readBytes = (file: string, cwd = ".", kind = "YAML or JSON"): Promise<Buffer> =>
  readFile(resolve(cwd, file)).catch((error: NodeJS.ErrnoException) => {
    const problem = { ENOENT: "does not exist", EISDIR: "is a folder" }[error.code ?? ""];
    throw new GrammarError(
      "bad_request",
      `${file} ${problem ?? `cannot be read: ${error.message}`}.`,
      `Give the path of a ${kind} file.`,
    );
  });

/** A file's text. A relative path starts from `cwd`. */
export const readText = async (file: string, cwd?: string): Promise<string> =>
  textIn(await readBytes(file, cwd), file);

export function textIn(bytes: Uint8Array, file: string): string {
  const text = decodeTextFile(bytes);
  if (text !== undefined) return text;
  throw new GrammarError("bad_request", `${file} is damaged, or is not text.`, "Save it as UTF-8.");
}

const ROW_SHAPES = "Write one row, a list of rows, or {rows: […]}, as `grammar export rows` does.";

/**
 * @reference format Row files
 * `grammar import rows` reads one row, a list, or `{rows: […]}`, in YAML or JSON with comments, encoded as UTF-8,
 * UTF-16 or Windows-1252. [examples/](../../examples) has rows to copy. Rows from `grammar export rows` have the same
 * hashes on another server.
 *
 * Each import is merged with the last one from the same absolute path. A row that has left the file is `removed`, an
 * edit or deletion made on the server is `kept`, and a row that is invalid or whose key is taken is `skipped`. An
 * exported row carries `expected_hash`, so your edit applies unless the server's row has changed meanwhile. Rows are
 * written in batches, so run an interrupted import again.
 */

/** The rows of a YAML or JSON file, each with its line. The server validates them. */
export async function readRowsFile(file: string, cwd?: string): Promise<{ row: JsonObject; line: number }[]> {
  const rows = itemsIn(await readText(file, cwd), file, { wrapper: "rows" }).map(({ item, line }) => {
    if (!isJsonObject(item)) throw badLine(file, line, "This is not a row", ROW_SHAPES);
    if ((item.openapi ?? item.swagger) !== undefined) {
      throw badLine(
        file,
        line,
        "This is an API description, and not rows",
        "Import it with `grammar import openapi`.",
      );
    }
    if (item.content === null) {
      throw badLine(
        file,
        line,
        "The row's content is empty, since YAML reads # as a comment",
        "Write `content: |`, and indent the block under it.",
      );
    }
    return { row: item, line };
  });
  if (rows.length === 0) throw new GrammarError("bad_request", `${file} has no rows.`, ROW_SHAPES);
  return rows;
}
