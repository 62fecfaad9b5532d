import { buffer } from "node:stream/consumers";
import { type Command, Option } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { GrammarError } from "../../../kernel/errors.js";
import { KEY_PATTERN, TIERS } from "../../../kernel/row.js";
import { decodeUnicode } from "../../../kernel/unicode.js";
import type { CurlOptions } from "../curl/convert.js";
import type { MergeOptions } from "../merge.js";
import { destinationOf } from "./destination.js";

type CurlContext = Context<CurlOptions & MergeOptions>;

export function addImportCurl(group: Command): void {
  group
    .command("curl")
    .description("make a row of a curl command, and move its credentials to the vault")
    .argument("<command...>", "the command in quotes, - for standard input, or its words after --")
    .requiredOption("--key <key>", "the row's key")
    .option("--what <sentence>", "what the row does, which search goes by")
    .option("--provider <name>", "whose API it is; by default from the host")
    .option("--ontology <job>", "the job; by default from the path")
    .addOption(new Option("--tier <tier>", "how prominent it is (default: standard)").choices(TIERS))
    .option("--dry-run", "only show the row")
    .option("--overwrite", "replace a row with this key, and vault values with the same names")
    .addHelpText(
      "after",
      `\nNothing is run or sent. Standard input keeps a key out of the shell's history.\n${examples(
        `grammar import curl 'curl https://api.example.com/items/{id} -H "X-Key: $SHOP_KEY"' --key SHOP_ITEM`,
        "pbpaste | grammar import curl - --key SHOP_SEARCH --what 'Search the shop.'",
      )}`,
    )
    .action(action(importCurl));
}

async function importCurl(context: CurlContext, words: string[]): Promise<void> {
  const { commandLine, options, output } = context;
  const key = options.key.trim().toUpperCase();
  if (!KEY_PATTERN.test(key))
    throw new GrammarError(
      "bad_request",
      "--key is not a row's key.",
      "Use up to 64 letters, digits and underscores, starting with a letter.",
    );
  const { convertCurl, storeCurl } = await import("../curl/convert.js");
  const conversion = convertCurl(await commandIn(words), { ...options, key });
  const { row, notes } = conversion;
  const { replaced, secrets: planned } = await storeCurl(destinationOf(context), options, conversion);
  const secrets = planned.map((secret) => {
    const hosts = secret.hosts.flatMap((host) => ["--host", host]);
    const isMissing = secret.state === "missing";
    return { ...secret, command: isMissing ? commandLine("vault", "set", secret.name, ...hosts) : undefined };
  });
  const dry_run = options.dryRun === true;
  output.result({ ok: true, key, row, replaced, secrets, warnings: notes, dry_run }, () =>
    [
      dry_run
        ? `Dry run, so nothing was written. ${key} would be:`
        : `${replaced ? "Replaced" : "Added"} ${key}:`,
      ...[row.target, ...(row.auth ? [`auth: ${row.auth}`] : []), row.content]
        .join("\n")
        .split("\n")
        .map((line) => `  ${line}`),
      ...secrets.map(({ name, hosts, state, command }) =>
        command
          ? `${name} is not set for this host. Run: ${command}`
          : `${name} ${dry_run ? "would be" : "was"} ${state} in the vault, for ${hosts.join(", ")}.`,
      ),
      ...notes.map((note) => `Warning: ${note}`),
    ].join("\n"),
  );
}

async function commandIn(words: string[]): Promise<string | string[]> {
  const [only = ""] = words;
  if (words.length > 1) return words;
  if (only !== "-") return only;
  if (process.stdin.isTTY) process.stderr.write("Paste the command, then press Enter and Ctrl-D.\n");
  const text = decodeUnicode(await buffer(process.stdin));
  if (text !== undefined) return text;
  throw new GrammarError("bad_request", "The command is not UTF-8 or UTF-16 text.", "Save it as UTF-8.");
}
