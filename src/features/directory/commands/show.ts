import { type Command, Option } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { table } from "../../../doors/cli/text.js";
import type { FullView } from "../views.js";
import { normalKey } from "./rows.js";

export function addShow(program: Command): void {
  program
    .command("show")
    .description("show one row")
    .argument("<key>", "the row's key, in any letter case; with --as, several joined by commas")
    .addOption(new Option("--as <form>", "show a short signature, for a script").choices(["typescript"]))
    .option("--part <path>", "show a part of the signature that was cut, such as result.items")
    .addHelpText(
      "after",
      examples(
        "grammar show ECHO",
        "grammar show STRIPE_BALANCE --json   # with its schema",
        "grammar show ECHO,DIR_LIST --as typescript",
      ),
    )
    .action(action(show));
}

async function show(
  { client, output, options }: Context<{ as?: string; part?: string }>,
  key: string,
): Promise<void> {
  const { as, part } = options;
  if (as !== undefined || part !== undefined) {
    const { result } = await client.dispatch({ key: "DIR_GET", args: { key, as, part } });
    return output.result({ ok: true, result }, () => String(result));
  }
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
