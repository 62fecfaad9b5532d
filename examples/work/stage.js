// What the story runs on: a copy of the repository, a server of its own, and a `grammar` that shows its commands.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { shellWord } from "../../dist/cli/text.js";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Plays a story, and then removes all that it made, however it ends. */
export async function onStage(story) {
  const folder = mkdtempSync(join(tmpdir(), "grammar-story-"));
  const workspace = join(folder, "repository");
  cpSync(fileURLToPath(new URL("repository", import.meta.url)), workspace, { recursive: true });
  // None of the reader's own GRAMMAR_ variables, so no command can reach another server.
  const env = {
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
    GRAMMAR_DATA: join(folder, "data"),
  };
  const start = (args, more) =>
    spawn(process.execPath, [CLI, ...args], { cwd: folder, env: { ...env, ...more } });

  const serve = ["serve", "--port", "0", "--workspace", "repository", "--allow-exec", "--json"];
  const server = start(serve);
  const stopped = once(server, "exit");
  server.stderr.pipe(process.stderr);
  // With its server gone the story fails at the next command, and cleans up.
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => server.kill());
  process.stdout.on("error", () => server.kill());

  /** `as` is a token with the name to show for it. The story stops unless the command exits with `status`. */
  async function grammar(args, { as, status = 0, quiet = false } = {}) {
    console.log(`\n$ ${as ? `GRAMMAR_TOKEN=$${as.name} ` : ""}grammar ${args.map(shellWord).join(" ")}`);
    const child = start(args, as && { GRAMMAR_TOKEN: as.token });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    if (!quiet || code !== status) console.log((stdout + stderr).trimEnd().replace(/^(?=.)/gm, "  "));
    if (code !== status) throw new Error(`That command should have exited with ${status}, not ${code}.`);
    return stdout.trim();
  }

  try {
    console.log(`$ grammar ${serve.join(" ")}`);
    const { value = "{}" } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    env.GRAMMAR_URL = JSON.parse(value).url;
    if (!env.GRAMMAR_URL) throw new Error(`The server did not start: ${value}`);
    console.log(`  Listening at ${env.GRAMMAR_URL}, with everything in ${folder}`);
    await story(grammar);
  } finally {
    server.kill();
    await stopped;
    rmSync(folder, { recursive: true, force: true });
  }
}
