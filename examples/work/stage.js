// What the story runs on: a git repository, a server of its own, and commands that show themselves.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { shellWord } from "../../dist/doors/cli/text.js";

const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Plays a story, and then removes all that it made, however it ends. */
export async function onStage(story) {
  const folder = mkdtempSync(join(tmpdir(), "grammar-story-"));
  const workspace = join(folder, "repository");
  cpSync(fileURLToPath(new URL("repository", import.meta.url)), workspace, { recursive: true });
  // Of the reader's own GRAMMAR_ variables only the sandbox's, so no command can reach another server.
  const env = {
    PATH: dirname(process.execPath) + delimiter + process.env.PATH,
    GRAMMAR_DATA: join(folder, "data"),
    GRAMMAR_NO_SANDBOX: process.env.GRAMMAR_NO_SANDBOX,
    TMPDIR: folder,
    GIT_CONFIG_NOSYSTEM: "1",
  };
  const runGit = (...args) => execFileSync("git", args, { cwd: workspace, env, encoding: "utf8" });
  const start = (args) => spawn(process.execPath, [CLI, ...args], { cwd: folder, env });

  const serve = ["serve", "--port", "0", "--workspace", "repository", "--allow-exec", "--json"];
  const server = start(serve);
  let running;
  const stopped = once(server, "exit");
  server.stderr.pipe(process.stderr);
  // The story then fails at this command or the next, and cleans up.
  const stop = () => (running ?? server).kill();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, stop);
  process.stdout.on("error", stop);

  const announce = (...words) => console.log(`\n$ ${words.map(shellWord).join(" ")}`);
  const show = (text) => console.log(text.replace(/^(?=.)/gm, "  "));

  /** The story stops unless the command succeeds. */
  async function grammar(...args) {
    announce("grammar", ...args);
    running = start(args);
    for (const stream of [running.stdout, running.stderr]) createInterface(stream).on("line", show);
    const [code] = await once(running, "close");
    running = undefined;
    if (code !== 0) throw new Error(`That command exited with ${code}.`);
  }

  function git(...args) {
    announce("git", ...args);
    show(runGit(...args).trimEnd());
  }

  try {
    console.log(`$ grammar ${serve.join(" ")}`);
    const { value = "{}" } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    env.GRAMMAR_URL = JSON.parse(value).url;
    if (!env.GRAMMAR_URL) throw new Error(`The server did not start: ${value}`);
    console.log(`  Listening at ${env.GRAMMAR_URL}, with everything in ${folder}`);
    runGit("init", "--quiet", "--initial-branch", "main");
    runGit("add", ".");
    runGit("-c", "user.name=owner", "-c", "user.email=owner@example.com", "commit", "-qm", "Open the shop");
    await story({ grammar, git });
  } finally {
    server.kill();
    await stopped;
    rmSync(folder, { recursive: true, force: true });
  }
}
