import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { GrammarError } from "../../dist/kernel/errors.js";
import { bundle, COMPATIBILITY } from "./bundle.js";

const PROGRAM = fileURLToPath(new URL("node_modules/wrangler/bin/wrangler.js", import.meta.url));

const configuration = (name, vars) => ({
  name,
  main: "worker.js",
  no_bundle: true,
  find_additional_modules: true,
  rules: [{ type: "CompiledWasm", globs: ["quickjs.wasm"] }],
  compatibility_date: COMPATIBILITY.date,
  compatibility_flags: COMPATIBILITY.flags,
  durable_objects: { bindings: [{ name: "SERVER", class_name: "Server" }] },
  migrations: [{ tag: "v1", new_sqlite_classes: ["Server"] }],
  workers_dev: true,
  preview_urls: false,
  // Stored logs would hold requests' addresses, and with them sign-in codes and tokens.
  observability: { enabled: false },
  // Settings and secrets that this deploy does not name stay as they are.
  keep_vars: true,
  vars,
});

/** Cloudflare's own command, for one Worker. It works in a private folder, where no project's files steer it. */
export class Wrangler {
  account = process.env.CLOUDFLARE_ACCOUNT_ID;

  constructor(folder, name, settings) {
    this.folder = folder;
    this.name = name;
    writeFileSync(join(folder, "wrangler.json"), JSON.stringify(configuration(name, settings)));
  }

  /** Settles on one account, so that the Worker whose secrets are listed is the one that is deployed. */
  logIn() {
    if (this.account && process.env.CLOUDFLARE_API_TOKEN) return;
    const whoAmI = () => this.#ask("whoami", "--json");
    let user = whoAmI();
    if (/"loggedIn": ?false/.test(user.stdout + user.stderr)) {
      if (!process.stdin.isTTY) {
        throw new GrammarError(
          "unauthorized",
          "You are not logged in to Cloudflare.",
          "Run this in a terminal, which opens a browser, or set CLOUDFLARE_API_TOKEN.",
        );
      }
      this.#show("login");
      user = whoAmI();
    }
    if (this.account) return;
    const { accounts } = this.#answerOf(user, "Cloudflare did not say which accounts you have.");
    if (accounts.length !== 1) {
      throw new GrammarError(
        "bad_request",
        `You have ${accounts.length} accounts on Cloudflare.${accounts.map(({ id, name }) => `\n  ${id}  ${name}`).join("")}`,
        "Set CLOUDFLARE_ACCOUNT_ID to the one to use.",
      );
    }
    this.account = accounts[0].id;
  }

  /** Undefined only if Cloudflare says that there is no such Worker. */
  secretNames() {
    const listing = this.#ask("secret", "list", "--format", "json");
    if (listing.status !== 0 && listing.stderr.includes(`Worker "${this.name}" not found.`)) return undefined;
    return this.#answerOf(listing, "The Worker's secrets could not be listed.").map(({ name }) => name);
  }

  async dryRun() {
    await bundle(join(this.folder, "worker.js"));
    this.#show("deploy", "--dry-run");
  }

  /** The code and its secrets arrive as one version. Gives the Worker's address. */
  async deploy(secrets) {
    await bundle(join(this.folder, "worker.js"));
    writeFileSync(join(this.folder, "secrets.json"), JSON.stringify(secrets), { mode: 0o600 });
    this.#show("deploy", "--secrets-file", "secrets.json");
    const { targets } = readFileSync(join(this.folder, "output.jsonl"), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .findLast(({ type }) => type === "deploy");
    if (targets?.[0]) return targets[0];
    throw new GrammarError("unavailable", "Nothing was deployed.", "Run this again, and let wrangler go on.");
  }

  #run(words, stdio, logLevel) {
    const env = {
      WRANGLER_SEND_METRICS: "false",
      ...process.env,
      CLOUDFLARE_ACCOUNT_ID: this.account,
      CLOUDFLARE_ENV: undefined,
      WRANGLER_CI_OVERRIDE_NAME: undefined,
      WRANGLER_LOG: logLevel,
      WRANGLER_LOG_SANITIZE: "true",
      // The banner asks npm for a newer wrangler, which the lock file would not let anyone use.
      WRANGLER_HIDE_BANNER: "true",
      WRANGLER_OUTPUT_FILE_PATH: join(this.folder, "output.jsonl"),
    };
    return spawnSync(process.execPath, [PROGRAM, ...words], {
      cwd: this.folder,
      env,
      stdio,
      encoding: "utf8",
    });
  }

  #ask(...words) {
    return this.#run(words, "pipe", "log");
  }

  #show(...words) {
    if (this.#run(words, "inherit", process.env.WRANGLER_LOG).status === 0) return;
    throw new GrammarError(
      "unavailable",
      `\`wrangler ${words[0]}\` failed.`,
      "Mend what it reports above, and run this again.",
    );
  }

  #answerOf({ status, stdout, stderr }, failure) {
    if (status === 0) return JSON.parse(stdout);
    throw new GrammarError(
      "unavailable",
      `${stderr.trim()}\n${failure} Nothing was changed.`,
      "Mend what wrangler reports above, and run this again.",
    );
  }
}
