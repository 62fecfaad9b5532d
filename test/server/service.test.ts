import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { launchd } from "../../src/programs/service/launchd.js";
import { Service } from "../../src/programs/service/service.js";
import { bootedSystem, canBoot } from "../support/booted-system.js";
import { runCliProcess } from "../support/cli.js";
import { temporaryFolder } from "../support/storage.js";

const ODD = `a b "c" 'd' %h $HOME \${x} \\n <&>;\né`;
const BOOTS = {
  tags: ["programs"],
  timeout: 600_000,
  skip: (!canBoot && !process.env.CI) || process.env.GRAMMAR_TEST_DATABASE !== "sqlite",
};
const SOON = { timeout: 60_000, interval: 500 };
/** A client's entry: it has few variables, and none that leads to the user's systemd. */
const CLIENT_STARTS = `echo '{"jsonrpc":"2.0","id":1,"method":"ping"}' | env -i HOME="$HOME" PATH="$PATH" GRAMMAR_DATA="$GRAMMAR_DATA" grammar mcp`;

test("with no service manager, install says so and writes nothing", async () => {
  const data = `${temporaryFolder()}/data`;
  const { code, json } = await runCliProcess(["service", "install", "--json", "--data", data]);
  expect([code, json.message, existsSync(data)]).toEqual([
    1,
    expect.stringContaining("No service can be installed"),
    false,
  ]);
  expect((await runCliProcess(["service", "status", "--json", "--data", data])).json.error).toBe("not_found");
});

test("a property list gives every path back to a real parser, and holds no setting", {
  tags: ["programs"],
}, () => {
  const service = new Service("server", `/Users/${ODD}`);
  const launch = { node: `/${ODD}/node`, env: { PATH: `/${ODD}\r` } };
  const input = launchd.textOf(service, { launch, variables: { TERMINAL_KEY: "tk_secret" } });
  const read = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  expect(JSON.parse(spawnSync("python3", ["-c", read], { input }).stdout.toString())).toMatchObject({
    ProgramArguments: [launch.node, ...service.args],
    EnvironmentVariables: launch.env,
    KeepAlive: { SuccessfulExit: false },
    RunAtLoad: true,
  });
  expect(input).not.toContain("tk_secret");
});

test(
  "under systemd, a user's service takes over, comes back, and gives way to stop, a refusal and uninstall",
  BOOTS,
  async () => {
    const { agent, root } = await bootedSystem();
    const folder = `/home/ada/${ODD}`;
    const env = {
      ODD: folder,
      GRAMMAR_DATA: `${folder}/data`,
      GRAMMAR_VAULT_KEY: "vk_from-the-environment-0123456789abcdef",
    };
    const ada = (script) => agent(script, env);
    const status = async () => (await agent.try("grammar service status --json", env)).json.services[0];
    const exec = (command) =>
      ada(`grammar call LOCAL_EXEC '${command}' --json`).then(({ result }) => JSON.stringify(result));

    await ada(`mkdir -p "$ODD/work" "$ODD/bin"; printf '#!/bin/sh\\necho found' > "$ODD/bin/mine"; chmod +x "$ODD/bin/mine"
    setsid grammar serve --port 9100 --allow-exec --workspace "$ODD/work" &> /dev/null &`);
    await expect.poll(async () => (await agent.try("curl -f 127.0.0.1:9100/healthz")).code, SOON).toBe(0);
    const first = await agent.try("grammar service install --workspace ~/missing --json", env);
    expect([first.json.message, (await agent.try("curl -f 127.0.0.1:9100/healthz")).code]).toEqual([
      expect.stringContaining("is not a folder"),
      0,
    ]);
    const { url, name } = await ada('PATH="$ODD/bin:$PATH" grammar service install --json');
    expect(url).toBe("http://127.0.0.1:9100");
    const unit = (property) => ada(`systemctl --user show ${name} --value -p ${property}`);
    expect((await status()).pid).toBe(await unit("MainPID"));
    expect(await exec('mine; ls -A "../data"; echo end')).toContain("found\\nend");
    expect(await ada(`systemd-analyze --user verify ~/.config/systemd/user/${name}.service 2>&1`)).toBe("");
    expect(
      await ada(
        `systemctl --user cat ${name}; ps -efww; tr '\\0' ' ' < /proc/${await unit("MainPID")}/environ`,
      ),
    ).not.toContain(env.GRAMMAR_VAULT_KEY);

    const killed = (await status()).pid;
    await ada(`kill -9 ${killed}`);
    await expect
      .poll(status, SOON)
      .toMatchObject({ state: "running", pid: expect.toSatisfy((pid) => pid !== killed) });
    await root("systemctl restart user@$(id -u ada)");
    await expect.poll(status, SOON).toMatchObject({ state: "running" });

    await ada("grammar stop");
    await expect.poll(() => unit("ActiveState"), SOON).toBe("inactive");
    await ada(CLIENT_STARTS);
    expect((await status()).pid).toBe(await unit("MainPID"));

    const refused = await agent.try("grammar service install --workspace ~/missing --json", env);
    expect([refused.json.message, await status()]).toMatchObject([
      expect.stringContaining("is not a folder"),
      { state: "running", url },
    ]);
    await ada(`mv "$ODD/work" "$ODD/away"; systemctl --user restart ${name}`);
    await expect.poll(() => unit("ActiveState"), SOON).toBe("failed");
    expect([await unit("NRestarts"), (await status()).reason]).toEqual([
      0,
      expect.stringContaining("is not a folder"),
    ]);

    await ada("grammar service install --port 9200");
    expect(await status()).toMatchObject({ url: "http://127.0.0.1:9200", flags: ["--port 9200"] });
    await ada(
      `GRAMMAR_TOKEN=$(grammar machine add desk) grammar service install --join http://127.0.0.1:9200 --data desk`,
    );
    expect((await ada("grammar machine list --json")).machines).toMatchObject([
      { name: "desk", connected: true },
    ]);
    await ada("grammar machine remove desk");
    await expect
      .poll(() => ada("systemctl --user show 'grammar-machine*' --value -p ActiveState"), SOON)
      .toBe("failed");
    await ada("grammar service uninstall --data desk");

    await ada("grammar call OBJECT_MUTATE db:note new kept; grammar service uninstall");
    expect([await unit("ActiveState"), await ada("find .config/systemd -name 'grammar*'")]).toEqual([
      "inactive",
      "",
    ]);
    expect(await ada("grammar call OBJECT_READ db:note --select content")).toBe("kept");
  },
);

const SECRET = "q7Zp2LmX9vRt4KbW8nYc";
const MEMORY = "/mnt/checkout/node_modules/@modelcontextprotocol/server-memory/dist/index.js";
const cursorFile = (name) =>
  `echo '${JSON.stringify({ command: "node", args: [MEMORY], env: { MEMORY_FILE_PATH: `/home/ada/${name}.jsonl`, TOKEN: SECRET + name } })}' |
    node -p 'const { mcpServers } = fs.existsSync(".cursor/mcp.json") ? require("./.cursor/mcp.json") : {};
      JSON.stringify({ mcpServers: { ...mcpServers, ${name}: JSON.parse(fs.readFileSync(0)) } })' > next.json
  mkdir -p .cursor; mv next.json .cursor/mcp.json`;
/** Starts the client's entry as it is written, and calls one tool. */
const clientCalls = (name) =>
  `echo '${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: {} } })}' |
    node -e 'const { command, args, env } = require("./.cursor/mcp.json").mcpServers.grammar;
      child_process.spawnSync(command, args, { env: { HOME: process.env.HOME, ...env }, stdio: "inherit" })'`;

test(
  "with --system, a second real user cannot reach the keys, and all that it had goes on working",
  BOOTS,
  async () => {
    const { root, ada, agent } = await bootedSystem();
    const DATA = "/var/lib/grammar/data";
    const OWN = ".local/share/build-grammar";
    const owner = (line) => ada(`sudo -k grammar ${line}`);
    const graph = async (name) =>
      expect((await agent(clientCalls(`${name}_READ_GRAPH`))).result.content[0].text).toContain("entities");

    await agent(
      `mkdir -p ${OWN}; touch linked.db; ln -s ~/linked.db ${OWN}/grammar.db; echo kept > ${OWN}/grammar.db.mine`,
    );
    await agent(`${cursorFile("memory")}; grammar setup --yes; mkdir project; touch project/done
    grammar service install --allow-exec --workspace project
    grammar work add Finish --id finish --command 'test -f done'`);
    const token = await agent("grammar token mint row:LOCAL_EXEC row:D1_QUERY");
    const whoami = async () =>
      JSON.stringify(
        (await agent("grammar call LOCAL_EXEC 'id -un; pwd' --json", { GRAMMAR_TOKEN: token })).result,
      );
    const [ownerKey, vaultKey] = (await agent(`cat ${OWN}/owner.key ${OWN}/vault.key`)).split("\n");

    // Root has the data by the time that it finds the port taken.
    await root("systemd-run --unit squatter /mnt/node -e 'net.createServer().listen(9300)'");
    const failed = await ada.try("grammar service install --system --port 9300 --json");
    expect(failed.json.message).toContain("cannot listen on 127.0.0.1:9300");
    expect(await root("find /etc/systemd/system /opt/grammar/ /var/lib/grammar -type f")).toBe("");
    expect([await agent("grammar key"), await whoami()]).toEqual([ownerKey, expect.stringContaining("ada")]);

    await agent("ln -s /etc/shadow .nvm/lib/build-grammar/dist/shadow");
    expect((await ada.try("grammar service install --system --json")).json.message).toContain("EACCES");
    await agent("rm .nvm/lib/build-grammar/dist/shadow");

    // Killed once root has the data, it leaves the account's copy closed, and the next run finishes the move.
    await ada(
      "grammar service install --system &> /dev/null & until [ -f /etc/grammar.json ]; do sleep 0.05; done; kill -9 $!",
    );
    expect((await agent.try("grammar call ECHO hello --json")).json.message).toContain("is being moved");
    expect(await ada("grammar service install --system --json")).toMatchObject({
      machine: "laptop",
      moved: true,
      warnings: [],
    });
    expect(await root("systemd-analyze verify grammar.service grammar.socket 2>&1")).toBe("");
    const pid = await root("systemctl show grammar --value -p MainPID");
    const keys = (await root(`cat ${DATA}/owner.key ${DATA}/vault.key`)).split("\n");
    expect(new Set([ownerKey, vaultKey, ...keys]).size).toBe(4);
    for (const attempt of [
      `cat ${DATA}/owner.key`,
      `cat ${DATA}/vault.key`,
      `cat ${DATA}/grammar.db`,
      `cat /proc/${pid}/environ`,
      `cat /proc/${pid}/mem`,
      `ls /proc/${pid}/root/`,
      `kill -USR1 ${pid}`,
      "echo >> /opt/grammar/current/package/dist/cli/main.js",
      "echo >> /etc/systemd/system/grammar.service",
      "/usr/local/sbin/grammar key",
    ])
      expect((await agent.try(attempt)).stderr, attempt).toMatch(/Permission denied|not permitted/);
    expect(await agent("find /opt/grammar /etc/grammar.json -writable")).toBe("");
    expect((await agent.try("sudo -n true")).code).toBe(1);
    const patterns = [ownerKey, vaultKey, ...keys, SECRET].map((key) => `-e ${key}`).join(" ");
    expect((await agent.try(`grep -rlsF ${patterns} /home /tmp /etc/systemd /etc/grammar.json`)).stdout).toBe(
      "",
    );
    expect((await agent.try("grammar token list --json", { TERMINAL_KEY: ownerKey })).json.error).toBe(
      "unauthorized",
    );
    for (const line of [
      "key",
      "open",
      "serve",
      "stop",
      "token list",
      "backup copy",
      "embeddings install",
      "setup --undo",
      "service install",
    ])
      expect((await agent.try(`grammar ${line} --json`)).json.fix, line).toContain("sudo");
    expect(await agent(`ls . ${OWN}`)).not.toMatch(/(?:grammar|linked)\.db|(?:owner|vault)\.key/);
    expect((await root.try(`cat ${DATA}/grammar.db.mine`)).stdout).toBe("kept");
    expect(await owner("audit export | grep task_moved || true")).toMatchObject({ task: "finish" });

    expect((await owner("embeddings remove --json")).folder).toBe(`${DATA}/embeddings`);
    expect(await whoami()).toContain("ada\\n/home/ada/project");
    await graph("MEMORY");
    const unplaced = `call DIR_IMPORT_MCP --json --arg name=here --arg 'server={"command":"id","sandbox":false}'`;
    expect((await ada.try(`sudo -k grammar ${unplaced}`)).json.message).toContain("starts no programs");
    const { lease_token } = await owner("work lease --json");
    expect(await agent("grammar work submit finish --json", { GRAMMAR_TOKEN: lease_token })).toMatchObject({
      accepted: true,
    });

    // While the owner's command runs as ada, her other processes can neither read it nor have it open a debugger.
    const watched = await ada(`mkfifo input; sudo -k grammar vault set LATER < input 2> said & exec 3> input
    until pid=$(pgrep -u ada -f 'vault set LATER$' | tail -1) && ls -l /proc/$pid/status | grep -q root && [ "$(cat /proc/$pid/comm)" != sudo ]; do sleep 0.2; done
    kill -USR1 $pid; cat /proc/$pid/environ 2>&1 || true; echo value >&3; exec 3>&-; wait; cat said`);
    expect([watched, watched.includes("Debugger")]).toEqual([
      expect.stringContaining("Permission denied"),
      false,
    ]);

    // The entry that this writes must outlast the upgrade below.
    await agent(cursorFile("notes"));
    // What the account writes in its data folder does not choose where the owner's command puts a program.
    await agent(
      `mv ${OWN} aside; mkdir ${OWN}; echo '{"url":"http://127.0.0.1:8787","pid":1}' > ${OWN}/server.json`,
    );
    const { servers } = await owner("setup --dry-run --json");
    expect(servers).toMatchObject([{ name: "notes", machine: "laptop" }]);
    await agent(`rm -r ${OWN}; mv aside ${OWN}`);
    await owner("setup --yes");

    await agent("mkdir cover");
    await ada("sudo -k NODE_V8_COVERAGE=$HOME/cover grammar --version");
    expect(await agent("ls cover")).toBe("");
    for (const [flags, fix] of [
      ["", "npm prefix"],
      ["--port 9400", "without sudo"],
    ])
      expect((await ada.try(`sudo -k grammar service install --system ${flags} --json`)).json.fix).toContain(
        fix,
      );

    await owner("stop");
    const squatted =
      await ada(`node -e 'net.createServer((socket) => socket.pipe(process.stdout)).listen(8787, "127.0.0.1")' > caught &
      until ss -ltn | grep -q :8787; do sleep 0.2; done; sudo -k grammar status 2>&1 || true; kill $!; cat caught`);
    expect([squatted, squatted.includes(keys[0])]).toEqual([expect.stringContaining("was not sent"), false]);
    await owner("status");
    await root("systemctl stop grammar.service");
    expect(
      (await agent.try("node -e 'net.createServer().listen(8787, \"127.0.0.1\").unref()'")).stderr,
    ).toContain("EADDRINUSE");
    await root(
      "usermod -aG docker ada 2> /dev/null || { groupadd docker; usermod -aG docker ada; }; echo 'ada ALL=NOPASSWD: /bin/ls' > /etc/sudoers.d/ada",
    );
    await root("echo 'Defaults !secure_path' > /etc/sudoers.d/path");
    const upgraded = await ada("grammar service install --system --json");
    await root("rm /etc/sudoers.d/path");
    expect(upgraded).toMatchObject({
      machine: "laptop",
      moved: false,
      warnings: ["NOPASSWD", "secure_path", "docker"].map((word) => expect.stringContaining(word)),
    });
    expect([await owner("key"), await whoami()]).toEqual([
      keys[0],
      expect.stringContaining("/home/ada/project"),
    ]);

    await graph("NOTES");
    await owner("setup --undo");
    expect(await agent("stat -c %U .cursor/mcp.json; cat .cursor/mcp.json")).toMatch(
      new RegExp(`^ada.*${SECRET}memory`, "s"),
    );

    await ada("grammar service uninstall --system");
    expect(
      await root(`find /etc/systemd/system /opt /usr/local/sbin -name 'grammar*'; ls ${DATA}/grammar.db`),
    ).toBe(`${DATA}/grammar.db`);
  },
);

test("the unit in deploy/ starts as the guide says, and lets the sandbox start", BOOTS, async () => {
  const { root } = await bootedSystem();
  await root(`mkdir /opt/bin; ln -s /mnt/node /opt/bin/node; ln -s /mnt/checkout/dist/cli/main.js /opt/bin/grammar
    useradd --system --home-dir /var/lib/grammar grammar
    cp /mnt/checkout/deploy/grammar.service /etc/systemd/system/
    printf 'PATH=/opt/bin:/usr/bin:/bin\\nGRAMMAR_ALLOW_EXEC=1\\n' > /etc/grammar.env
    systemctl enable --now grammar`);
  await expect.poll(async () => (await root.try("curl -f 127.0.0.1:8787/healthz")).code, SOON).toBe(0);
  const { result } = await root(
    "/mnt/node /opt/bin/grammar call LOCAL_EXEC 'id -un; ls ..' --json --data /var/lib/grammar/data",
  );
  expect(JSON.stringify(result)).toContain("grammar\\nworkspace\\n");
});
