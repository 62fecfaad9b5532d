import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { describeMachine } from "../../doors/cli/machines.js";
import { addRowCommand } from "../../doors/cli/row-command.js";
import { counted } from "../../doors/cli/text.js";

export function addMachine(program: Command): void {
  const machine = program
    .command("machine")
    .description("let another computer run commands and MCP servers for this server")
    .addHelpText("after", examples("grammar machine add laptop", "grammar machine list"));
  machine
    .command("add")
    .description("add a machine, and print the token with which it joins")
    .argument("<name>", "the name that rows and tasks will use")
    .addHelpText("after", examples("grammar machine add laptop"))
    .action(action(add));
  addRowCommand(machine, "list", {
    row: "MACHINE_LIST",
    description: "list the machines, and whether each is connected",
    examples: ["grammar machine list"],
    print: ({ machines }) => machines.flatMap(describeMachine).join("\n") || "There are no machines.",
  });
  /**
   * @reference command machine move
   * This sets the row's `machine`, which only the owner may do, and a receipt's `machine` says where each call went.
   * It applies to `LOCAL_EXEC`, to `fn` rows with the target `exec` or `local_exec`, and to `mcp` rows with a
   * `command`. Each goes by its own field, and a task's commands by the task's, so a row that tests a task's landing
   * needs that task's machine. Syncing keeps an MCP server's rows where they are. In a batch or an imported file, each
   * row says for itself.
   */
  machine
    .command("move")
    .description("say where a row's process runs; an MCP server's rows move together")
    .argument("<key>", "LOCAL_EXEC, an exec row or an mcp row")
    .argument("[name]", "the machine (default: the server itself)")
    .addHelpText(
      "after",
      examples("grammar machine move LOCAL_EXEC laptop", "grammar machine move LOCAL_EXEC"),
    )
    .action(action(move));
  addRowCommand(machine, "remove", {
    row: "MACHINE_REMOVE",
    operands: ["name"],
    examples: ["grammar machine remove laptop"],
    print: ({ name }) => `Removed ${name}.`,
    note: ({ rows }) =>
      rows.length > 0
        ? `It is still named by ${counted(rows.length, "row")}, which cannot run until it is back.`
        : undefined,
  });
}

async function move({ client, output }: Context, key: string, name: string | undefined): Promise<void> {
  const { hash } = await client.call("DIR_GET", { key });
  const row = await client.call("DIR_PATCH", { key, expected_hash: hash, machine: name ?? null });
  const moved = row.type === "mcp" ? `${row.key} and its server's other rows run` : `${row.key} runs`;
  output.result(row, () => `${moved} on ${row.machine ?? "the server"}.`);
  if (!output.json) output.note(row.warnings.join("\n"));
}

/** The token alone goes to standard output, so that a shell can capture it. */
async function add({ client, output }: Context, name: string): Promise<void> {
  const added = await client.call("MACHINE_ADD", { name });
  output.result(added, () => added.token);
  if (!output.json)
    output.note(
      `That is ${added.name}'s token, and it is not shown again.\nNext: on that computer, run \`grammar machine join URL\`, which asks for it.`,
    );
}
