import { existsSync } from "node:fs";
import { defineConfig } from "vitest/config";
import { findChromium } from "./scripts/find-chromium.js";
import { builtSource } from "./test/support/built-source.js";
import { findPostgres } from "./test/support/postgres-cluster.js";
import { hasSandbox } from "./test/support/sandbox.js";
import { SKIPS } from "./test/support/workerd/skips.js";

const plugins = [builtSource()];
const tags = [
  { name: "programs", description: "Needs a program besides Node and git, such as curl or nginx." },
  { name: "stress", description: "Is about kills, contention, many processes or scale." },
  { name: "real-data", description: "Reads GRAMMAR_TEST_DATA, or calls a real model." },
];

/** These are slow, and what they are about is the same on PostgreSQL, where other files use the same tables. */
const SQLITE_ONLY = [
  // Git. `work-landing`, `work-kills` and `work-machines` land work on both databases.
  "work-{agents,branch,cheating,definition,night,repositories,run,run-target}",
  // Clients' files.
  "{connect,setup,setup-remote,setup-rules}",
  // The operating system, and the processes that the server starts.
  "{embeddings-install,exec,mcp-background,mcp-processes,sandbox,service}",
  // Who may call what. `no-way-up` tries each scope and credential on every database.
  "authority-{matrix,side-doors}",
  // The script engine.
  "script-limits",
  // What goes over the wire.
  "{agent-providers,import-curl,intake,mcp-conformance,mcp-real-apis,mcp-relay,nginx,openapi-real,outbound,outbound-redirects}",
  // No server at all.
  "{markdown,signatures}-real",
].map((names) => `test/*/${names}.test.ts`);

const project = (name: string, folders: string) => ({
  plugins,
  test: {
    name,
    tags,
    include: [`test/${folders}/**/*.test.ts`],
    exclude: name === "postgres" ? SQLITE_ONLY : [],
    env: { GRAMMAR_TEST_DATABASE: name },
    globalSetup: ["unit", "docs"].includes(name) ? [] : ["test/support/global-setup.ts"],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Loading the server takes a second, so a worker keeps it from one file to the next.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    server: { deps: { external: [/\/dist\//] } },
  },
});

/** The server's tests, less those listed with a reason, and one file of the browser's. */
function workerdProject() {
  const skipped = Object.entries(SKIPS).flatMap(([name, reasons]) => {
    const file = ["server", "data"].map((folder) => `test/${folder}/${name}.test.ts`).find(existsSync);
    if (!file) throw new Error(`test/support/workerd/skips.ts lists ${name}, and there is no such file.`);
    return typeof reasons === "string" ? [file] : [];
  });
  const { test } = project("workerd", "{server,data,cloudflare}");
  return {
    plugins,
    test: {
      ...test,
      include: [...test.include, ...(findChromium() ? ["test/browser/console-overview.test.ts"] : [])],
      exclude: skipped,
      globalSetup: ["test/support/workerd/global-setup.ts"],
      setupFiles: ["test/support/workerd/setup.ts"],
      // The tests of sleep spend their time waiting.
      maxConcurrency: 10,
    },
  };
}

const findWorkerd = () => ["deploy/cloudflare/node_modules/workerd"].find(existsSync);

function isInstalled(program: string, path: string | undefined): boolean {
  if (!path && process.env.CI) throw new Error(`${program} was not found, and CI may not skip it.`);
  if (!path) console.warn(`${program} was not found, so the tests that need it are skipped.`);
  return path !== undefined;
}

function allProjects() {
  isInstalled("A bubblewrap that can start", hasSandbox ? "bwrap" : undefined);
  const projects = [project("unit", "unit"), project("docs", "docs"), project("sqlite", "{server,data}")];
  if (isInstalled("Chromium", findChromium())) projects.push(project("browser", "browser"));
  if (isInstalled("PostgreSQL's initdb", findPostgres())) projects.push(project("postgres", "{server,data}"));
  if (isInstalled("workerd (`npm ci --prefix deploy/cloudflare`)", findWorkerd()))
    projects.push(workerdProject());
  return projects;
}

/** What `npm test` runs, less the tagged tests. It needs only Node and git. */
const quickProjects = () => [project("unit", "unit"), project("docs", "docs"), project("sqlite", "server")];

export default defineConfig(({ mode }) => ({
  test: {
    tags,
    // The default spares a core, which on two cores leaves one worker.
    maxWorkers: "100%",
    projects: mode === "quick" ? quickProjects() : allProjects(),
  },
}));
