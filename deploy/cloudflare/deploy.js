// `npm run deploy`: the Worker on Cloudflare, with its keys as secrets.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Option } from "commander";
import { serverUrl } from "../../dist/client/transport.js";
import { Deployment } from "../../dist/hosts/node/deployments.js";
import { GrammarError } from "../../dist/kernel/errors.js";
import { nextSteps, workerCommand } from "./command.js";
import { beginRotation, describeKeys, missingKeys } from "./keys.js";
import { Wrangler } from "./wrangler.js";

const { command, run } = workerCommand("deploy");
command
  .option("--name <name>", "the Worker's name, which starts its address (default: the last one, or grammar)")
  .addOption(new Option("--rotate <key>", "replace a key").choices(["owner", "vault"]))
  // Without `--` before it, npm takes the flag for its own, and passes on only this variable.
  .addOption(
    new Option("--dry-run", "check the Worker and its settings, and change nothing").env(
      "npm_config_dry_run",
    ),
  )
  .addHelpText(
    "after",
    "\nA setting stays until it is given again. An empty one, as in --model '', is removed.",
  );

const LATEST = "latest.json";

await run(async ({ data, name: given, rotate, dryRun }, settings) => {
  const all = new Deployment(data, "");
  const name = given ?? all.record(LATEST)?.name ?? "grammar";
  if (!/^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/.test(name)) {
    throw new GrammarError(
      "invalid",
      "That --name cannot start an address.",
      "Use up to 63 lower-case letters, digits and inner hyphens.",
    );
  }
  // The keys pass to wrangler in a file, which must be where the sandbox hides it.
  if (!dryRun) all.prepare();
  const folder = mkdtempSync(join(dryRun ? tmpdir() : all.path, "deploying-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));
  const wrangler = new Wrangler(folder, name, settings);
  if (dryRun) return wrangler.dryRun();

  wrangler.logIn();
  const deployment = new Deployment(data, `${name}.${wrangler.account}`);
  const present = wrangler.secretNames();
  if (rotate && !present)
    throw new GrammarError("not_found", `There is no Worker named ${name}.`, "Give its name with --name.");
  const missing = missingKeys(deployment, present);
  const rotation = rotate && (await beginRotation(deployment, rotate));
  const workersDev = await wrangler.deploy({ ...missing, ...rotation?.secrets });
  const publicUrl = serverUrl(settings.GRAMMAR_PUBLIC_URL ?? deployment.addresses().publicUrl ?? "");
  deployment.keepAddresses({ workersDev, publicUrl });
  rotation?.finish();
  all.keepRecord(LATEST, { name });

  const url = publicUrl ?? workersDev;
  console.log(`\nDeployed ${name} at ${url}`);
  if (rotate) console.log(`The ${rotate} key is replaced.`);
  console.log(describeKeys(deployment));
  console.log(
    nextSteps(url, data, !deployment.savedKey("owner") && "owner.key from the computer that made it"),
  );
});
