import type { Command } from "commander";
import type { JsonObject } from "../../core/json.js";
import { action, type Context, examples } from "../command.js";
import { type Filters, usersRows, withFilters } from "../directory.js";
import { counted } from "../text.js";

export function addExport(program: Command): void {
  const group = program
    .command("export")
    .description("write rows out, for review and version control")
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
  const { portableRow, yamlOf } = await import("../rows/write.js");
  const rows: JsonObject[] = [];
  for await (const row of usersRows(context)) rows.push(portableRow(row));
  if (output.json) return output.printJson({ rows }, 2);
  output.print(yamlOf(rows));
  output.note(`Exported ${counted(rows.length, "row")}.`);
}
