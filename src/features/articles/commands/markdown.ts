import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import type { ExportOptions } from "./export.js";
import type { ImportOptions } from "./import.js";

// Every `grammar import` and `grammar export` loads this file, so the parser is loaded only by the action.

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
