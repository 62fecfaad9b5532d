import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import type { ExportOptions } from "./export.js";
import type { ImportOptions } from "./import.js";

// Every `grammar import` and `grammar export` loads this file, so the parser is loaded only by the action.

/**
 * @reference format Article files
 * `grammar import markdown` takes a folder's `.md`, `.markdown`, `.mdown` and `.mkd` files and the images inside it,
 * and skips hidden files, symbolic links and `node_modules`. `db/Restore.md` gets the slug `db-restore`, and its title
 * from the front matter, the top heading or its name.
 *
 * A second import merges the file's changes with the edits accepted since. Where both changed a line, the article's is
 * kept and the report shows both. A file from another folder continues the article with its slug only if it keeps half
 * of the text, and changes a public one only with `--public`. An import never deletes an article or makes one private.
 *
 * `grammar export markdown` writes each article to the path that it came from, or else to `SLUG.md`. UTF-8 comes back
 * byte for byte. UTF-16 and Windows-1252 are converted on import.
 */
export function addImportMarkdown(parent: Command): void {
  parent
    .command("markdown")
    .description("make an article of each Markdown file, with the images that it shows")
    .argument("<path...>", "files or folders")
    .option("--public", "let anyone read them; new articles are otherwise private")
    .option("--prefix <name>", "put this before each slug, to keep folders apart")
    .option("--overwrite", "let the files win over edits made here")
    .addHelpText(
      "after",
      `\nA second import keeps the edits that were accepted here since the first.\n${examples("grammar import markdown runbooks", "grammar import markdown README.md --prefix shop --public")}`,
    )
    .action(
      action(async (context: Context<ImportOptions>, paths: string[]) =>
        (await import("./import.js")).importMarkdown(context, paths),
      ),
    );
}

export function addExportMarkdown(parent: Command): void {
  parent
    .command("markdown")
    .description("write every article to a folder, byte for byte, with its images")
    .argument("<dir>", "made if it does not exist")
    .option("--overwrite", "replace files that differ")
    .addHelpText("after", examples("grammar export markdown articles"))
    .action(
      action(async (context: Context<ExportOptions>, folder: string) =>
        (await import("./export.js")).exportMarkdown(context, folder),
      ),
    );
}
