import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { isListening } from "../../src/hosts/node/announcements.js";
import { clientOf } from "../support/client.js";
import { temporaryFolder } from "../support/storage.js";

/** The script of `npm run cloudflare`, less its build, which would rewrite dist/ under the other tests. */
const SCRIPT = JSON.parse(readFileSync("package.json", "utf8")).scripts.cloudflare.split(" && ").at(-1);

/** A shell stands in for npm, which also runs the script in a shell of its own. */
async function serve(data) {
  const npm = spawn("sh", ["-c", 'sh -c "$0"; :', `${SCRIPT} --port 0 --data ${data}`], {
    env: { PATH: process.env.PATH, HOME: data, TERMINAL_KEY: "k", GRAMMAR_VAULT_KEY: "v" },
    stdio: ["ignore", "pipe", "inherit"],
    detached: true,
  });
  const { pid } = npm;
  let isOver = false;
  npm.on("close", () => (isOver = true));
  onTestFinished(() => void (isOver || process.kill(-pid, "SIGKILL")));
  const closed = once(npm, "close");
  const [line] = await once(createInterface(npm.stdout), "line");
  const url = line.split(" ").at(-1);
  const node = JSON.parse(readFileSync(join(data, "cloudflare/local/server.json"), "utf8")).pid;
  return { ...clientOf(url, { "x-terminal-key": "k" }), closed, ids: { npm: pid, node, group: -pid } };
}

test("whatever is killed, no workerd is left and the data is served again", {
  timeout: 120_000,
}, async () => {
  const data = temporaryFolder();
  for (const [count, victim] of ["group", "node", "npm"].entries()) {
    const server = await serve(data);
    await server.result("OBJECT_MUTATE", [`db:${count}`, "new", "kept"]);
    expect((await server.result("OBJECT_READ", ["db:0"])).content).toBe("kept");
    process.kill(server.ids[victim], "SIGKILL");
    await server.closed;
    await expect.poll(() => isListening(server.url)).toBe(false);
  }
});
