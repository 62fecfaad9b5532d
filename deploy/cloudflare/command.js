// What `npm run deploy` and `npm run cloudflare` have in common: their flags, their errors and their last words.
import { resolve } from "node:path";
import { Command } from "commander";
import { shellWord } from "../../dist/doors/cli/text.js";
import { readSettings } from "../../dist/hosts/cloudflare/settings.js";
import { defaultDataFolder, SETTING_FLAGS } from "../../dist/hosts/node/settings.js";
import { variableOf } from "../../dist/hosts/shared/settings.js";
import { GrammarError } from "../../dist/kernel/errors.js";

const WORKER_FLAGS = [
  "public-url",
  "log-level",
  "public-directory",
  "retain-days",
  "notify",
  "model",
  "model-url",
  "embeddings",
  "embeddings-model",
  "embeddings-key",
  "limit",
];

/** npm runs a script in the checkout, wherever the user is. */
const fromUser = (path) => resolve(process.env.INIT_CWD ?? ".", path);

/** A command with those flags of `grammar serve` that a Worker can use. */
export function workerCommand(script, moreFlags = []) {
  const command = new Command(`npm run ${script} --`)
    .showHelpAfterError("A Worker takes only some of the flags of `grammar serve`. --help lists them.")
    .option("--data <dir>", "the data folder, which keeps the Worker's keys", fromUser);
  const flags = SETTING_FLAGS.filter(({ flag }) => [...WORKER_FLAGS, ...moreFlags].includes(flag));
  for (const { flag, value, help } of flags) {
    const joined = (next, earlier) => (earlier ? `${earlier},${next}` : next);
    command.option(`--${flag} ${value || "[on|off]"}`, help, flag === "limit" ? joined : undefined);
  }
  const variables = () =>
    Object.fromEntries(
      command.options
        .filter((option) => flags.some(({ flag }) => flag === option.name()))
        .map((option) => [variableOf(option.name()), command.getOptionValue(option.attributeName())])
        .flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
    );

  async function run(work) {
    try {
      const options = command.parse().opts();
      // A value that the Worker would refuse stops here, before it can stop the Worker.
      readSettings({ ...variables(), TERMINAL_KEY: "any", GRAMMAR_VAULT_KEY: "any", PUBLIC_NETWORK: {} });
      const data = options.data ?? fromUser(process.env.GRAMMAR_DATA || defaultDataFolder());
      await work({ ...options, data }, variables());
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      console.error(`${error.message}\nNext: ${error.fix}`);
      process.exitCode = 1;
    }
  }
  return { command, run };
}

/** `ownerKey` says where the key is, if `grammar` will not find it. */
export const nextSteps = (url, data, ownerKey) => `
In a terminal (\`npm link\` in this folder puts grammar on the path):
  ${[
    `export GRAMMAR_URL=${shellWord(url)}`,
    ...(data === defaultDataFolder() ? [] : [`export GRAMMAR_DATA=${shellWord(data)}`]),
    ...(ownerKey ? [`read -rs TERMINAL_KEY && export TERMINAL_KEY    # ${ownerKey}`] : []),
  ].join("\n  ")}

Open the console:
  grammar open
Connect a chat client, such as your phone's, by adding this address as a connector.
It asks you to sign in, and \`grammar open --print\` gives a link for that:
  ${url}/mcp
Join this computer as a machine, to run commands and MCP servers here:
  grammar machine add laptop
  grammar machine join ${shellWord(url)}`;
