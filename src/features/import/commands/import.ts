import { resolve } from "node:path";
import type { Command } from "commander";
import { action, type Context, examples, repeated, SettingOption } from "../../../doors/cli/command.js";
import { DEFAULT_LIMITS } from "../../../kernel/limits.js";
import { emptyReport, type MergeOptions, mergeSource } from "../merge.js";
import { mergeDescriptions } from "../openapi/merge.js";
import { destinationOf } from "./destination.js";
import { addImportCurl } from "./import-curl.js";
import type { ImportOptions } from "./import-openapi.js";
import { printReport, withCommands } from "./report.js";

type OpenApiOptions = MergeOptions &
  Pick<ImportOptions, "provider" | "source" | "baseUrl" | "auth" | "tier" | "ontology"> & {
    header?: string[];
  };

const MERGING = `
A second import is merged against the first: it adds, changes and removes rows, and
keeps what was edited here since. An item that cannot be imported stops no others.`;

const withMergeOptions = (command: Command): Command =>
  command
    .option("--dry-run", "only report what would change")
    .option("--overwrite", "let the source win over edits made here");

export function addImport(program: Command): void {
  const group = program
    .command("import")
    .description("bring in an API description, a curl command, MCP servers, rows or Markdown")
    .addHelpText(
      "after",
      examples("grammar import openapi slack.json --provider slack", "grammar import rows examples/git.yaml"),
    );
  const openApi = group
    .command("openapi")
    .description("make one row for each operation of OpenAPI 2.0 to 3.2 descriptions")
    .argument("<file-or-url...>", "JSON or YAML")
    .requiredOption("--provider <name>", "whose API it is; each key starts with this")
    .option("--source <name>", "what a later import is merged with; by default the description's title")
    .option("--base-url <url>", "replace the description's server address, base path included")
    .option("--auth <auth>", "replace its security schemes, as in bearer:VAR")
    .option("--header <header>", "'Name: value', sent only to fetch the description", repeated)
    .option("--tier <tier>", "core, standard or deep, for every row")
    .option("--ontology <job>", "the job of every row")
    .addHelpText(
      "after",
      `${MERGING}\n${examples(
        "grammar import openapi slack.json --provider slack",
        "grammar import openapi https://shop.example/openapi.yaml --provider shop --auth bearer:SHOP_KEY",
      )}`,
    )
    .action(action(importDescriptions));
  withMergeOptions(openApi).addOption(
    new SettingOption(
      "--limit <name=N>",
      `change limits, comma-separated: ${Object.keys(DEFAULT_LIMITS).join(", ")}`,
    ),
  );
  addImportCurl(group);
  withMergeOptions(group.command("rows"))
    .description("import rows from a YAML or JSON file")
    .argument("<file>", "one row, a list of rows, or {rows: […]}")
    .addHelpText(
      "after",
      `${MERGING}\n${examples("grammar import rows examples/git.yaml", "grammar import rows rows.json --dry-run")}`,
    )
    .action(action(importRows));
}

async function importRows(context: Context<MergeOptions>, file: string): Promise<void> {
  const { readRowsFile } = await import("../../directory/commands/read-rows.js");
  const report = emptyReport();
  await mergeSource(
    destinationOf(context),
    context.options,
    `rows:${resolve(file)}`,
    await readRowsFile(file),
    report,
  );
  printReport(context, report);
}

async function importDescriptions(context: Context<OpenApiOptions>, locations: string[]): Promise<void> {
  const { output, options, settings } = context;
  const { provider, source, baseUrl, auth, tier, ontology, header: headers } = options;
  const { importOpenApi } = await import("./import-openapi.js");
  const conversions = await importOpenApi(locations, {
    ...{ provider, source, baseUrl, auth, tier, ontology, headers },
    maxBytes: settings.limits.description_bytes,
    onProgress: (done, total) => output.progress(`Converting operations: ${done} of ${total}`),
  });
  const { report, missing, warnings } = await mergeDescriptions(destinationOf(context), options, conversions);
  printReport(context, report, withCommands(context, missing), warnings);
}
