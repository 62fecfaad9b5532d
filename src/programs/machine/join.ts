import type { Command } from "commander";
import { serverUrl } from "../../client/transport.js";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { describeSandbox } from "../../doors/cli/sandbox.js";
import { shown } from "../../doors/cli/text.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { isLoopback } from "../../util/loopback.js";
import { addSettings } from "../settings.js";
import { stopSignal } from "../until-stopped.js";
import type { Joining } from "./token-file.js";

const FLAGS = ["workspace", "allow-exec", "sandbox-allow", "no-sandbox", "limit"];

/**
 * @reference command machine join
 * It takes the token from `GRAMMAR_TOKEN` or a prompt, and keeps it in the data folder for later joins to that
 * address. Give each machine on one computer its own `--data`. The sandbox hides only that folder and the default one,
 * so the machine's processes can read keys in any other. `HTTPS_PROXY`, `NO_PROXY` and `NODE_EXTRA_CA_CERTS` apply.
 * Over `http://`, whoever is on the way can read the token and secrets and pose as the server, so it warns.
 *
 * The machine's own settings bind the server:
 *
 * - Commands need this `--allow-exec`, and start only in the workspace or in checkouts that the machine made. An MCP
 *   server needs no flag, and starts in its row's `cwd`, which opens nothing that the sandbox closes.
 * - A row with `sandbox: false`, or a container, is refused unless the machine's own sandbox is off.
 * - Output is held to the lower of the two sides' `upstream_bytes`. A call past `machine_calls` does not run.
 *
 * It exits with 1 only when retrying cannot help: the token is unknown or already connected, the machine was removed,
 * or the link's versions differ.
 */
export function addJoin(machine: Command): void {
  const command = machine
    .command("join")
    .description("dial a server, and run what its rows and tasks send to this computer")
    .argument("<url>", "the server's address")
    .addHelpText(
      "after",
      `
It asks for the token that \`grammar machine add\` printed, unless GRAMMAR_TOKEN
has it, and keeps it for later joins. The server can start MCP servers here, and
so any program, with or without --allow-exec. Join only a server that you trust.
${examples(
  "grammar machine join https://grammar.example.com",
  "grammar machine join https://grammar.example.com --allow-exec --workspace ~/project",
)}`,
    )
    .action(action((context: Context, url: string) => joinServer(context, url, stopSignal())));
  addSettings(command, (flag) => FLAGS.includes(flag));
}

/** `report` is given the server's address at each join, and the reason at each loss. */
export async function joinServer(
  context: Joining,
  address: string,
  stop: AbortSignal,
  report?: (outcome: string | GrammarError) => void,
): Promise<void> {
  const { settings, env, output } = context;
  const url = serverUrl(address);
  if (!url)
    throw new GrammarError(
      "bad_request",
      `${quoted(address)} is not a server's address.`,
      "Write it like https://grammar.example.com.",
    );
  const [{ keepMachine, machineToken }, { DataFolder }, { createExecutor }, { stayJoined }] =
    await Promise.all([
      import("./token-file.js"),
      import("../../hosts/node/data-folder.js"),
      import("../../hosts/node/executor.js"),
      import("./stay-joined.js"),
    ]);
  const token = await machineToken(context, url);
  if (url.startsWith("http:") && !isLoopback(new URL(url).hostname))
    output.note(
      "Warning: over http, whoever is on the way can read the token and the secrets, and run programs here. Use https unless the network is your own.",
    );
  // A sandbox closes only the folders that exist.
  new DataFolder(settings.data).prepare();
  const executor = createExecutor(settings);
  output.note(describeSandbox(await executor.sandboxStatus()).join("\n"));

  let [isFirst, lastSaid] = [true, ""];
  const say = (text: string): void => {
    if (text !== lastSaid) output.note(shown(text));
    lastSaid = text;
  };
  const onJoined = (name: string): void => {
    if (isFirst) keepMachine(settings.data, url, { name, token });
    report?.(url);
    if (isFirst)
      output.result({ ok: true, name, url, pid: process.pid }, () => shown(`Joined ${url} as ${name}.`));
    say(isFirst ? "Ctrl-C leaves." : "Connected again.");
    isFirst = false;
  };
  const onLost = (reason: GrammarError): void => {
    report?.(reason);
    say(`${reason.message} ${reason.fix} Trying again.`);
  };
  try {
    await stayJoined({ url, token, settings, env, executor, onJoined, onLost }, stop);
  } finally {
    await executor.close();
  }
}
