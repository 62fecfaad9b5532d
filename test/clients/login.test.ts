import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { useBrowser } from "../support/browser.js";
import { privateAuthority } from "../support/certificates.js";
import { listen, serve } from "../support/loopback.js";
import { writeFiles } from "../support/night.js";
import { runSql } from "../support/storage.js";
import { computerWith } from "./computer.js";
import { callMcp } from "./scripted-model.js";

const open = useBrowser();

const PUBLISHERS = ["claude.ai", "chatgpt.com"];

/** What a user types at a terminal, given nothing but the address. */
const LOGINS = [
  ["claude", "claude mcp add --transport http grammar $URL/mcp && claude mcp login grammar"],
  ["codex", "codex mcp add grammar --url $URL"],
  ["codex", "codex mcp add grammar --url $URL/api/mcp?all=1 --oauth-client-registration dcr"],
  ["opencode", "opencode mcp add grammar --url $URL/mcp/ && opencode mcp auth grammar"],
  ["gemini", "gemini mcp add -s user -t http grammar $URL/mcp && gemini --skip-trust"],
];

/** There is no network, so the server's proxy answers with a stand-in for each client's metadata document. */
async function publishersStandIn() {
  const { file, certificate } = privateAuthority(PUBLISHERS.map((host) => `DNS:${host}`).join());
  const redirect_uris = ["http://localhost/callback", "http://127.0.0.1/callback"];
  const site = await serve(({ url, headers }, response) => {
    response.end(
      JSON.stringify({ client_id: `https://${headers.host}${url}`, client_name: "Agent", redirect_uris }),
    );
  }, certificate);
  const tunnel = createServer().on("connect", (_request, socket) => {
    const onward = connect(site.port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket.pipe(onward.on("error", () => socket.destroy())).pipe(socket);
  });
  return { HTTPS_PROXY: (await listen(tunnel)).url, NODE_EXTRA_CA_CERTS: file };
}

/**
 * What to type next, given all that Gemini CLI has shown. It loses a key that comes too soon, so each is repeated
 * until the screen moves on. It sends a command that it has not loaded yet to the model, so Enter waits until it
 * has suggested this one.
 */
function keysForGemini(screen, isBrowserOpen) {
  const [clearLine, enter, quit] = ["\x15", "\r", "\x04"];
  const shown = stripVTControlCharacters(screen);
  if (shown.includes("Successfully authenticated")) return quit;
  if (isBrowserOpen || !shown.includes("Type your message")) return "";
  if (shown.includes("/mcp auth grammar")) return enter;
  if (shown.includes("Authenticate with an OAuth")) return `${clearLine}/mcp auth grammar`;
  return `${clearLine}/mcp au`;
}

/** Runs a command line at a terminal, on a desktop whose browser only notes the address that it is given. */
function startLogin({ home, project, env }, line, url) {
  const [opener, opened] = [join(home, "bin/xdg-open"), join(home, "opened")];
  writeFiles(home, {
    "bin/xdg-open": `#!/bin/sh\nprintf %s "$1" > ${opened}.new && mv ${opened}.new ${opened}\n`,
  });
  chmodSync(opener, 0o755);
  const desktop = {
    PATH: `${home}/bin:${env.PATH}`,
    BROWSER: opener,
    DISPLAY: ":0",
    TERM: "xterm",
    URL: url,
  };
  const child = spawn("script", ["-qec", `stty rows 50 cols 200; ${line}`, "/dev/null"], {
    cwd: project,
    env: { ...env, ...desktop },
  });
  child.stdin.on("error", () => {});
  let screen = "";
  child.stdout.on("data", (piece) => (screen += piece));
  const address = () => existsSync(opened) && readFileSync(opened, "utf8");
  const typist = setInterval(() => child.stdin.write(keysForGemini(screen, address())), 250);
  onTestFinished(({ task }) => {
    clearInterval(typist);
    child.kill();
    if (task.result.state === "fail") console.error(screen);
  });
  return { exited: once(child, "exit"), address };
}

/** Codex starts work without a server that is slow to answer, unless that is required. Gives the way to undo this. */
function makeCodexWait({ home }) {
  const file = join(home, ".codex/config.toml");
  const before = readFileSync(file, "utf8");
  writeFileSync(
    file,
    before.replace("[mcp_servers.grammar]", "$&\nrequired = true\nstartup_timeout_sec = 60"),
  );
  return () => writeFileSync(file, before);
}

test.each(LOGINS)(
  "%s logs in through a browser, calls, refreshes and is revoked: %s",
  async (client, line) => {
    const computer = await computerWith(client);
    // Gemini CLI refreshes only by its own clock, in a token's last five minutes. The others act on a 401.
    const life = `access_token_seconds=${client === "gemini" ? 240 : 3600}`;
    const server = await computer.serve(
      ["--allow-private", PUBLISHERS.join(), "--limit", life],
      await publishersStandIn(),
    );
    const login = startLogin(computer, line, server.url);
    await expect.poll(login.address, { timeout: 180_000 }).toBeTruthy();
    const page = await open(server, login.address().slice(server.url.length), {
      owner: true,
      refusals: [404],
    });
    await page.route("http://localhost:*/**", (route) => route.continue());
    await page.getByRole("button", { name: "Allow" }).click();
    await login.exited;

    const [{ id }] = (await server.result("TOKEN_LIST", {})).tokens;
    const callsOf = async (key) =>
      (
        await runSql(
          { data: computer.data },
          `select id from receipts where actor = '${id}' and key = '${key}'`,
        )
      ).length;
    const renewals = await callsOf("GRANT_RENEW");
    await runSql({ data: computer.data }, "update access_secrets set expires_at = '2020'");
    const stopWaiting = client === "codex" ? makeCodexWait(computer) : undefined;
    const { results } = await computer.ask([
      callMcp("grammar", "DISPATCH_READ", { key: "ECHO", args: { text: "logged in" } }),
    ]);
    stopWaiting?.();
    expect(results.join()).toContain("logged in");
    expect(await callsOf("GRANT_RENEW")).toBeGreaterThan(renewals);
    expect(await callsOf("ECHO")).toBe(1);

    const isOffered = () =>
      computer.model.requests.at(-1).tools.some(({ name }) => name.includes("DISPATCH"));
    expect(isOffered()).toBe(true);
    await server.result("TOKEN_REVOKE", { id });
    const { code } = await computer.ask([]);
    expect(code).toBe(0);
    expect(isOffered()).toBe(false);
  },
);
