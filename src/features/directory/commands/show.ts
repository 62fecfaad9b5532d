import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { table } from "../../../doors/cli/text.js";
import type { FullView } from "../views.js";
import { normalKey } from "./rows.js";

export function addShow(program: Command): void {
  program
    .command("show")
    .description("show one row")
    .argument("<key>", "the row's key, in any letter case")
    .addHelpText(
      "after",
      examples("grammar show ECHO", "grammar show STRIPE_BALANCE --json   # with its schema"),
    )
    .action(action(show));
}

async function show({ client, output }: Context, key: string): Promise<void> {
  const row = await client.call("DIR_GET", { key: normalKey(key) });
  output.result(row, () => describe(row));
}

function describe(row: FullView): string {
  const { key, type, target, auth, ontology, provider, tier, effect, hash } = row;
  const facts = Object.entries({
    key: row.enabled ? key : `${key} (disabled)`,
    type,
    target,
    auth,
    machine: row.machine,
    ontology,
    provider,
    tier,
    effect: row.sensitive ? `${effect}, sensitive` : effect,
    timeout: `${row.timeout_ms} ms`,
    test:
      row.tested_at && row.test_state !== "untested"
        ? `${row.test_state} at ${row.tested_at}`
        : row.test_state,
    needs: row.needs?.join(", "),
    hash,
  }).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return [table(facts), row.content.trimEnd(), row.invocation_curl].join("\n\n");
}
