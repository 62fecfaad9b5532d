import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";

export function addNotify(program: Command): void {
  program
    .command("notify")
    .description("be told through a row when something waits for you")
    .argument("[row...]", "a key, with NAME=VALUE for its other arguments; or off")
    .addHelpText(
      "after",
      `
It sends one text to try the row. With no argument, it shows the present choice.
${examples("grammar notify IMSG_SEND to=+15555550100", "grammar notify off")}`,
    )
    .action(action(notify));
}

async function notify({ client, output }: Context, words: string[]): Promise<void> {
  if (words.length > 0) await client.call("NOTIFY_SET", { row: words.join(" ") });
  const status = await client.call("NOTIFY_GET");
  const { row, problem } = status;
  output.result(status, () =>
    row === null
      ? "No notices are sent."
      : `A running server tells you through ${row}.${problem ? `\nIt does not work: ${problem}` : ""}`,
  );
}
