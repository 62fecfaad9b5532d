import { resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { type Command, Option } from "commander";
import { action, type Context, examples, repeated, SettingOption } from "../../../doors/cli/command.js";
import { GrammarError } from "../../../kernel/errors.js";
import { DEFAULT_LIMITS } from "../../../kernel/limits.js";
import { KEY_PATTERN, TIERS } from "../../../kernel/row.js";
import { decodeUnicode } from "../../../kernel/unicode.js";
import type { CurlOptions } from "../curl/convert.js";
import { type Destination, emptyReport, type MergeOptions, mergeSource } from "../merge.js";
import { mergeDescriptions } from "../openapi/merge.js";
import type { ImportOptions } from "./import-openapi.js";
import { printReport, withCommands } from "./report.js";

type OpenApiOptions = MergeOptions &
  Pick<ImportOptions, "provider" | "source" | "baseUrl" | "auth" | "tier" | "ontology"> & {
    header?: string[];
  };

const MERGING = `
A second import is merged against the first: it adds, changes and removes rows, and
keeps what was edited here since. An item that cannot be imported stops no others.`;

const withMergeOptions = (command: Command): Command =>
  command
    .option("--dry-run", "only report what would change")
    .option("--overwrite", "let the source win over edits made here");

export function addImport(program: Command): void {
  const group = program
    .command("import")
    .description("bring in an API description, a curl command, MCP servers, rows or Markdown")
    .addHelpText(
      "after",
      examples("grammar import openapi slack.json --provider slack", "grammar import rows examples/git.yaml"),
    );
  const openApi = group
    .command("openapi")
    .description("make one row for each operation of OpenAPI 2.0 to 3.2 descriptions")
    .argument("<file-or-url...>", "JSON or YAML")
    .requiredOption("--provider <name>", "whose API it is; each key starts with this")
    .option("--source <name>", "what a later import is merged with; by default the description's title")
    .option("--base-url <url>", "replace the description's server address, base path included")
    .option("--auth <auth>", "replace its security schemes, as in bearer:VAR")
    .option("--header <header>", "'Name: value', sent only to fetch the description", repeated)
    .option("--tier <tier>", "core, standard or deep, for every row")
    .option("--ontology <job>", "the job of every row")
    .addHelpText(
      "after",
      `${MERGING}\n${examples(
        "grammar import openapi slack.json --provider slack",
        "grammar import openapi https://shop.example/openapi.yaml --provider shop --auth bearer:SHOP_KEY",
      )}`,
    )
    .action(action(importDescriptions));
  withMergeOptions(openApi).addOption(
    new SettingOption(
      "--limit <name=N>",
      `change limits, comma-separated: ${Object.keys(DEFAULT_LIMITS).join(", ")}`,
    ),
  );
  addImportCurl(group);
  withMergeOptions(group.command("rows"))
    .description("import rows from a YAML or JSON file")
    .argument("<file>", "one row, a list of rows, or {rows: […]}")
    .addHelpText(
      "after",
      `${MERGING}\n${examples("grammar import rows examples/git.yaml", "grammar import rows rows.json --dry-run")}`,
    )
    .action(action(importRows));
}

async function importRows(context: Context<MergeOptions>, file: string): Promise<void> {
  const { readRowsFile } = await import("../../../doors/cli/data-file.js");
  const report = emptyReport();
  await mergeSource(
    destinationOf(context),
    context.options,
    `rows:${resolve(context.cwd, file)}`,
    await readRowsFile(file, context.cwd),
    report,
  );
  printReport(context, report);
}

async function importDescriptions(context: Context<OpenApiOptions>, locations: string[]): Promise<void> {
  const { output, options, settings } = context;
  const { provider, source, baseUrl, auth, tier, ontology, header: headers } = options;
  const { importOpenApi } = await import("./import-openapi.js");
  const conversions = await importOpenApi(context, locations, {
    ...{ provider, source, baseUrl, auth, tier, ontology, headers },
    maxBytes: settings.limits.description_bytes,
    onProgress: (done, total) => output.progress(`Converting operations: ${done} of ${total}`),
  });
  const { report, missing, warnings } = await mergeDescriptions(destinationOf(context), options, conversions);
  printReport(context, report, withCommands(context, missing), warnings);
}

type CurlContext = Context<CurlOptions & MergeOptions>;

/**
 * @reference command import curl
 * It reads bash or cmd quoting, and sends nothing. The row's example sends what curl would, apart from JSON spacing,
 * the spelling of percent-escapes and curl's own headers. The row always follows redirects. In single quotes `$NAME` is
 * text, unless it is a whole credential.
 *
 * | In the command | In the row |
 * |---|---|
 * | Query pairs; top-level JSON, form and `-F` fields | Optional arguments, with the pasted values as EX. A value that is empty, null, long or of several lines becomes the argument's default instead, except with `-F`. A JSON field that holds a secret is fixed |
 * | `{id}`, `<id>` or `:id` in the path; `If-Match` or `If-Unmodified-Since` on a write | Required arguments |
 * | Any other body, a file (which is not read), `Idempotency-Key` | Arguments |
 * | `Authorization`, `-u`, a user in the URL, cookies, and anything named like a key | Vault values named after the row, bound to the host |
 * | `$NAME`, or a stand-in such as `<token>` | A vault name to set |
 * | Other headers; `--max-time` | Sent as they are; `timeout_ms` |
 * | Cache conditions, `-k`, `--cacert`, a pipe, a second command | Left out, with a warning |
 * | `$(…)`, a variable host, a credential in `-F`, `--proxy`, `--cert`, `--digest` | Refused |
 */
function addImportCurl(group: Command): void {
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
  const conversion = convertCurl(await readCommand(context, words), { ...options, key });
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

async function readCommand({ stdin, output }: Context, words: string[]): Promise<string | string[]> {
  const [only = ""] = words;
  if (words.length > 1) return words;
  if (only !== "-") return only;
  if (stdin.isTTY) output.stderr.write("Paste the command, then press Enter and Ctrl-D.\n");
  const text = decodeUnicode(await buffer(stdin));
  if (text !== undefined) return text;
  throw new GrammarError("bad_request", "The command is not UTF-8 or UTF-16 text.", "Save it as UTF-8.");
}

/** The server that a command reaches, as the destination of its import. */
export function destinationOf({ client, output }: Context): Destination {
  return {
    merge: (batch) => client.call("DIR_MERGE", batch),
    putOrigin: (origin) => client.call("DIR_ORIGIN_PUT", origin),
    row: (key) =>
      client.call("DIR_GET", { key }).catch((error: unknown) => {
        if (error instanceof GrammarError && error.code === "unknown_key") return undefined;
        throw error;
      }),
    putRow: (row) => client.call("DIR_PUT", row),
    secrets: async () => (await client.call("VAULT_LIST")).secrets,
    setSecret: (name, value, hosts) => client.call("VAULT_SET", { name, value, hosts }),
    progress: (message) => output.progress(message),
  };
}
