import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { deliverResult } from "../../../doors/cli/result.js";

type AskOptions = { agent: string; output?: string };

export function addAsk(program: Command): void {
  program
    .command("ask")
    .description("have a model meet a request, and watch the rows that it calls")
    .argument("<words...>", "the request, in plain words")
    .option("--agent <key>", "the agent row to ask", "ROUTER")
    .option("-o, --output <file>", "save the answer")
    .addHelpText(
      "after",
      `
ROUTER uses the server's --model. With no server running, set GRAMMAR_MODEL.
${examples(
  'grammar ask "how much is in Stripe?"',
  "GRAMMAR_MODEL=ollama/llama3.2 grammar ask which tasks are open",
)}`,
    )
    .action(action(ask));
}

async function ask(context: Context<AskOptions>, words: string[]): Promise<void> {
  const { client, output, options } = context;
  const answering = client.watch({ key: options.agent, args: [words.join(" ")] }, ({ message }) => {
    if (message) output.note(`→ ${message}`);
  });
  const answer = await output.during(`Asking ${options.agent}`, answering);
  await deliverResult(context, answer);
  if (!output.json) output.note(`receipt ${answer.receipt}, ${answer.ms} ms`);
}
