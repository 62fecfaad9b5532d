import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import type { JsonObject } from "../../../kernel/json.js";
import { type Filters, usersRows, withFilters } from "./rows.js";

export function addExport(program: Command): void {
  const group = program
    .command("export")
    .description("write rows or articles out, for review and version control")
    .addHelpText("after", examples("grammar export rows > rows.yaml"));
  withFilters(group.command("rows"))
    .description("print rows as YAML or JSON, without the server's own")
    .addHelpText(
      "after",
      `
Each row carries its hash as expected_hash, so an edited file can be imported again.
Secrets are not exported: rows only name them.
${examples("grammar export rows > rows.yaml", "grammar export rows --provider github --json > github.json")}`,
    )
    .action(action(exportRows));
}

async function exportRows(context: Context<Filters>): Promise<void> {
  const { output } = context;
  const { portableRow, yamlOf } = await import("./write-rows.js");
  const rows: JsonObject[] = [];
  for await (const row of usersRows(context, true))
    rows.push({ ...portableRow(row), output_schema: row.output_schema });
  if (output.json) return output.printJson({ rows }, 2);
  output.print(yamlOf(rows));
  output.note(`Exported ${counted(rows.length, "row")}.`);
}
