import { badLine, readItems } from "../../../doors/cli/data-file.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject } from "../../../kernel/json.js";
import type { SourceRow } from "../../import/merge.js";

const SHAPES = "Write one row, a list of rows, or {rows: […]}, as `grammar export rows` does.";

/** The rows of a YAML or JSON file, each with its line. Whether they are good rows is the server's to say. */
export async function readRowsFile(file: string): Promise<SourceRow[]> {
  const rows = (await readItems(file, { wrapper: "rows" })).map(({ item, line }) => {
    if (!isJsonObject(item)) throw badLine(file, line, "This is not a row", SHAPES);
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
  if (rows.length === 0) throw new GrammarError("bad_request", `${file} has no rows.`, SHAPES);
  return rows;
}
