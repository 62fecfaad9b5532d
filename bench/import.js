// Imports the real API descriptions in GRAMMAR_TEST_DATA with the command line, as a user would.
//
// The target is a quarter of the time that 0.1.0 takes on the same machine.
//
// The commands use about 70% of the CPU time, and the server the rest. Each command is a new process, so most of its
// code runs before it has been optimised. Converting operations takes about a third, and the rest is parsing (2.6 s for
// the YAML of OpenAI, Xero and Resend), loading modules, reading files and garbage collection. In the server, SQLite
// takes 17%, and no other function more than 5%. A command converts its whole description before it sends a row, so
// that a broken one changes nothing, and so the two do not overlap.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { CLI, machine, startGrammar } from "./harness.js";

if (!process.env.GRAMMAR_TEST_DATA) {
  console.log("Skipped: set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  process.exit();
}

const folder = join(process.env.GRAMMAR_TEST_DATA, "openapi");
const server = await startGrammar();
const get = async (path) => (await fetch(server.url + path)).json();

function entryOf(name) {
  if (!name.endsWith(".tar.gz")) return join(folder, name);
  execFileSync("tar", ["-xzf", join(folder, name), "-C", server.data]);
  return join(server.data, "specification", "DigitalOcean-public.v2.yaml");
}

try {
  const files = readdirSync(folder).map((name) => [name.split(/[.-]/)[0], entryOf(name)]);
  const before = (await get("/api/grammar")).counts.total;
  const started = performance.now();
  for (const [provider, file] of files) {
    // The descriptions name live hosts. Nothing is called here, but no row should point at one.
    const flags = ["--provider", provider, "--base-url", `http://127.0.0.1:9/${provider}`, "--json"];
    execFileSync(process.execPath, [CLI, "import", "openapi", file, ...flags], {
      env: server.env,
      stdio: "pipe",
    });
  }
  const seconds = (performance.now() - started) / 1000;
  const rows = (await get("/api/grammar")).counts.total - before;
  await get("/api/directory/search?q=build+the+index");
  const megabytes = Number(execFileSync("ps", ["-o", "rss=", "-p", String(server.pid)])) / 1024;
  console.log(machine());
  console.log(
    `${rows} rows from ${files.length} descriptions in ${seconds.toFixed(1)} s. The server then holds ${Math.round(megabytes)} MB.`,
  );
} finally {
  await server.stop();
}
