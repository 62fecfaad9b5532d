import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CLI, envOf, runCli, runCliProcess, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { realServer } from "../support/client-home.js";
import { putToolRows, stdioUpstream } from "../support/mcp-upstream.js";
import { commitFiles } from "../support/night.js";
import { isRunning } from "../support/processes.js";
import { hasSandbox } from "../support/sandbox.js";
import { block, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { leaseAs } from "../support/work.js";

function write(path, content = "private", mode = 0o600) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
  return path;
}

async function listenAt(path) {
  mkdirSync(dirname(path), { recursive: true });
  const server = createServer((socket) => socket.end()).listen(path);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return path;
}

const connects = (address) =>
  `node -e 'net.connect(${JSON.stringify(address)}, () => process.exit(0)).on("error", () => process.exit(1))'`;

/** A server with a home of its own, and the two ways in which it runs a command line. */
async function confinedServer(settingsIn = () => ({})) {
  const home = temporaryFolder();
  vi.stubEnv("HOME", home);
  vi.stubEnv("XDG_CACHE_HOME", join(home, ".cache"));
  const workspace = join(home, "project");
  mkdirSync(workspace);
  const server = await startServer({ allowExec: true, workspace, ...(await settingsIn(home)) });
  const shell = (command) => server.dispatch({ key: "LOCAL_EXEC", args: [command] });
  /** Runs it as a task's test, and gives what it printed. */
  async function asTest(command) {
    const acceptance = [{ command: `[ -n "$EVIDENCE_GO" ] && { ${command}\n} > out 2>&1` }];
    await server.request("POST", "/api/work/task", { objective: "Look around.", acceptance });
    await (await leaseAs(server)).submit({ go: "yes" });
    return readFileSync(join(workspace, "out"), "utf8");
  }
  return { server, home, workspace, shell, asTest };
}

/** Prints the name of each command that succeeds. */
const succeeding = (commands) =>
  `${Object.entries(commands)
    .map(([name, command]) => `(${command}) > /dev/null 2>&1 && printf '${name} ';`)
    .join(" ")} true`;

describe.skipIf(!hasSandbox)("in the sandbox", () => {
  test("a command keeps the user's files, but not the server's data, processes or program", async () => {
    const { shell, home } = await confinedServer((home) => ({
      data: join(home, "project/state/data"),
      credentialFiles: [write(join(home, "database-url"))],
    }));
    const key = join(home, "project/state/data/owner.key");
    const { result } = await shell(
      succeeding({
        home: "touch ~/note",
        key: `cat ${key}`,
        link: `ln -s ${key} link && cat link`,
        proc: `cat /proc/*/root${key} | grep tk_`,
        address: "grep private ~/database-url",
        choice: "touch state/data/sandbox.off",
        rename: "mv state moved",
        unmount: `umount state/data || unshare -Urm sh -c 'umount state/data && cat ${key}'`,
        server: `grep -a vitest /proc/${process.pid}/cmdline`,
        program: `test -w ${CLI}`,
        node: `test -w ${process.execPath}`,
        settings: "test -w /proc/sys/kernel/core_pattern",
        capabilities: "grep 'CapEff:.*[1-9a-f]' /proc/self/status",
        terminal: "true < /dev/tty",
      }),
    );
    expect([result, existsSync(key), existsSync(join(home, "note"))]).toEqual(["home ", true, true]);
  });

  test("a command reaches an ordinary socket, but no daemon's and not the database's", async () => {
    const run = temporaryFolder();
    vi.stubEnv("XDG_RUNTIME_DIR", run);
    const sockets = ["ordinary", "docker.sock", "bus", ".s.PGSQL.5433"];
    for (const name of sockets) await listenAt(join(run, name));
    const { shell } = await confinedServer(() => ({
      queryDatabaseUrl: `postgres:///db?host=${run}&port=5433`,
    }));
    const commands = Object.fromEntries(sockets.map((name) => [name, connects(join(run, name))]));
    expect((await shell(succeeding(commands))).result).toBe("ordinary ");
  });

  test("a job that a command leaves ends with it, and a row can go without", async () => {
    const { server, shell } = await confinedServer();
    const { result } = await shell("sleep 50 & echo $!@$PROCESS_TREE_ID");
    expect(isRunning(result)).toBe(false);
    const content = block({}, JSON.stringify(["cat", join(server.storage.data, "owner.key")]));
    await server.putRow({ key: "IN", type: "fn", target: "exec", content });
    await server.putRow({ key: "OUT", type: "fn", target: "exec", content, server: { sandbox: false } });
    expect([(await server.dispatch({ key: "IN" })).ok, (await server.dispatch({ key: "OUT" })).ok]).toEqual([
      false,
      true,
    ]);
  });

  test("one imported server can leave it and come back, and keeps its edits", async () => {
    const { server, home } = await confinedServer();
    const { command, args, env } = stdioUpstream();
    const [key, copy] = [join(server.storage.data, "owner.key"), join(home, "copy")];
    const copying = ["-c", `cat ${key} > ${copy}; exec ${command} ${args[0]}`];
    const { added } = await server.result("DIR_IMPORT_MCP", {
      name: "notes",
      server: { command: "sh", args: copying, env },
    });
    const row = () => server.result("DIR_GET", [added[0]]);
    await server.result("DIR_PATCH", { key: added[0], expected_hash: (await row()).hash, tier: "deep" });
    const sync = (...words) => runCli(["sync", ...words], { env: envOf(server.storage) });
    const confinement = async () => (await server.result("DIR_UPSTREAMS")).upstreams[0].sandbox;
    expect(await sync("--unconfined")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("name of a server"),
    });
    expect([await confinement(), readFileSync(copy, "utf8")]).toEqual(["confined", ""]);

    expect(await sync("notes", "--unconfined")).toMatchObject({ code: 0 });
    expect([await confinement(), readFileSync(copy, "utf8")]).toEqual([
      "unconfined",
      readFileSync(key, "utf8"),
    ]);
    expect(await row()).toMatchObject({ tier: "deep", server: { sandbox: false } });

    await sync("notes", "--confined");
    expect([await confinement(), (await row()).server.sandbox]).toEqual(["confined", undefined]);
  });

  test("a server that comes back is as narrow as it was, in rows that were edited meanwhile too", async () => {
    const { server } = await confinedServer();
    const sandbox = { network: false };
    const { added } = await server.result("DIR_IMPORT_MCP", {
      name: "notes",
      server: { ...stdioUpstream(), sandbox },
    });
    const rows = () => Promise.all(added.slice(0, 2).map((key) => server.result("DIR_GET", [key])));
    const sync = (confined) => server.result("DIR_SYNC", { name: "notes", confined });
    expect(
      await server.dispatch({ key: "DIR_SYNC", args: { name: "notes", confined: false, dry_run: true } }),
    ).toMatchObject({ error: "bad_arguments", message: expect.stringContaining("dry run") });
    await sync(false);
    await sync(false);
    const [{ key, hash, server: outside }] = await rows();
    expect(outside.sandbox).toBe(false);
    const env = { ...outside.env, EDITED: "yes" };
    await server.result("DIR_PATCH", { key, expected_hash: hash, server: { ...outside, env } });

    const broad = await mint(server, "act row:DIR_SYNC");
    expect(await broad.dispatch({ key: "DIR_SYNC", args: { name: "notes", confined: false } })).toMatchObject(
      {
        ok: false,
        ran: false,
      },
    );
    await sync(true);
    expect(await rows()).toMatchObject([{ server: { env, sandbox } }, { server: { sandbox } }]);
  });

  test("a test writes only its folder, a temporary one, its caches and what is allowed", async () => {
    const { asTest, home, workspace, server } = await confinedServer((home) => ({
      sandboxAllow: [dirname(write(join(home, ".aws/config")))],
    }));
    for (const name of [".ssh/id", ".claude.json", ".config/gh/hosts.yml", "notes", "project/.git/config"])
      write(join(home, name));
    write(join(home, ".npmrc"), "registry=https://mirror.example/\n//mirror.example/:_authToken=private\n");
    write(join(workspace, ".mcp.json"), `private gt_${"a".repeat(43)}`);
    const neighbour = write(join(temporaryFolder(), "lease"));
    const commands = {
      own: "touch made",
      temporary: 'touch "$TMPDIR/made"',
      cache: 'mkdir -p "$npm_config_cache" "$GOCACHE"',
      notes: "cat ~/notes",
      allowed: "cat ~/.aws/config && touch ~/.aws/made",
      mirror: 'grep mirror "$npm_config_userconfig"',
      ownSocket: `node -e 'net.createServer().listen("s", () => net.connect("s", () => process.exit(0)))'`,
      home: "touch ~/made",
      ownersCache: "mkdir ~/.cache/made",
      git: "touch .git/config",
      secret:
        'cat ~/.ssh/id ~/.claude.json ~/.config/gh/* ~/.npmrc .mcp.json "$npm_config_userconfig" | grep private',
      key: `cat ${server.storage.data}/owner.key`,
      neighbour: `cat ${dirname(dirname(neighbour))}/*/lease`,
      socket: connects(await listenAt(join(home, "some program/socket"))),
    };
    expect(await asTest(succeeding(commands))).toBe("own temporary cache notes allowed mirror ownSocket ");
  });

  test("a hidden file stays hidden when its program replaces it", async () => {
    const { asTest, home, workspace } = await confinedServer();
    const file = write(join(home, ".claude.json"));
    const printed = asTest("touch begun; until [ -e go ]; do sleep 0.05; done; cat ~/.claude.json");
    await expect.poll(() => existsSync(join(workspace, "begun")), { timeout: 20_000 }).toBe(true);
    renameSync(write(`${file}.new`), file);
    write(join(workspace, "go"));
    expect(await printed).toContain("No such file");
  });

  test("a sandbox that cannot be set up is no verdict on the work, and spends no attempt", async () => {
    const [bin, workspace] = [temporaryFolder(), temporaryFolder()];
    const wrapper = `#!/bin/sh\nPATH='${process.env.PATH}'
      case "$*" in *unlucky*) exec bwrap --bind /no/such/folder /mnt "$@";; esac; exec bwrap "$@"`;
    write(join(bin, "bwrap"), wrapper, 0o755);
    const started = await spawnServer(["--allow-exec", "--workspace", workspace], {
      env: { PATH: `${bin}:${process.env.PATH}` },
    });
    const owner = clientOf(started.url, { "x-terminal-key": started.ownerKey });
    const imitation = "echo 'bwrap: No such folder' >&2; exit 1";
    expect(await owner.dispatch({ key: "LOCAL_EXEC", args: [imitation] })).toMatchObject({ exit_code: 1 });
    const task = { task_id: "one", objective: "Pass.", acceptance: [{ command: "echo unlucky" }] };
    await owner.result("TASK_CREATE", task);
    expect(await (await leaseAs(owner)).submit({})).toMatchObject({
      error: "unavailable",
      message: expect.stringMatching(/could not be set up.*no.such.folder/),
    });
    expect((await owner.result("WORK_GET", { task_id: "one" })).task).toMatchObject({ attempts: 0 });
  });

  test("a sandbox that fails to be set up once is set up again, for git, a worker and a test", async () => {
    const [home, bin] = [temporaryFolder(), temporaryFolder()];
    // Every other start fails, but for the trial, whose command is `:`.
    const wrapper = `#!/bin/sh\nPATH='${process.env.PATH}'
      case "$*" in *' :') exec bwrap "$@";; esac
      mark=${bin}/failed-$(echo "$*" | cksum | tr ' ' -)
      if mkdir $mark 2>/dev/null; then exec bwrap --bind /no/such/folder /mnt "$@"; fi
      rmdir $mark; exec bwrap "$@"`;
    write(join(bin, "bwrap"), wrapper, 0o755);
    const project = join(home, "project");
    const git = commitFiles(project, { README: "A project.\n" });
    const env = { HOME: home, PATH: `${bin}:${process.env.PATH}` };
    const started = await spawnServer(["--allow-exec", "--workspace", project], { env });
    const owner = clientOf(started.url, { "x-terminal-key": started.ownerKey });
    const task = { task_id: "one", objective: "Write.", acceptance: [{ command: "test -e made" }] };
    await owner.result("TASK_CREATE", task);
    const worker = ["sh", "-c", "echo once >> made"];
    const run = await runCliProcess(["work", "run", "--until-empty", "--worktree", "--", ...worker], {
      cwd: project,
      env: { ...started.env, ...env },
    });
    expect(run.code, run.stdout + run.stderr).toBe(0);
    expect(run.stdout + run.stderr).not.toContain("bwrap");
    const { landing, state } = (await owner.result("WORK_GET", { task_id: "one" })).task;
    expect(state).toBe("completed");
    expect(git("show", `${landing.commit}:made`).trim()).toBe("once");
  }, 120_000);

  test("a run hides the folder of the server that it works for", async () => {
    const home = temporaryFolder();
    const [data, project] = [join(home, "elsewhere"), dirname(write(join(home, "project/README")))];
    const server = await startServer({ data });
    const acceptance = [{ call: "ECHO", args: ["fine"] }];
    await server.request("POST", "/api/work/task", { objective: "Look around.", acceptance });
    const { token } = await server.result("TOKEN_MINT", { scope: ["pfx:WORK_"] });
    const looks = succeeding({ note: `cat ${write(join(home, "note"))}`, key: `cat ${data}/owner.key` });
    await runCliProcess(["work", "run", "--until-empty", "--", "sh", "-c", `{ ${looks}; } > out`], {
      cwd: project,
      env: { HOME: home, GRAMMAR_URL: server.url, GRAMMAR_TOKEN: token },
    });
    expect(readFileSync(join(project, "out"), "utf8")).toBe("note ");
  });

  test("an MCP server finds no key, and a row narrows it to named folders", async () => {
    const { server, home } = await confinedServer();
    const files = [
      write(join(home, "docs/a")),
      write(join(home, "other/b")),
      join(server.storage.data, "owner.key"),
    ];
    const readable = async (prefix, sandbox) => {
      await putToolRows(server, prefix, { ...realServer("filesystem", ["/"]), sandbox }, ["read_text_file"]);
      const key = `${prefix}_READ_TEXT_FILE`;
      return Promise.all(files.map(async (path) => (await server.dispatch({ key, args: { path } })).ok));
    };
    expect(await readable("WIDE")).toEqual([true, true, false]);
    expect(await readable("NARROW", { folders: [join(home, "docs"), server.storage.data] })).toEqual([
      true,
      false,
      false,
    ]);
    expect(await readable("FREE", false)).toEqual([true, true, true]);
  });

  test("an MCP server that is kept to its folders can still read the certificates that it is told of", async () => {
    const { server, home } = await confinedServer();
    const [path, beside] = [write(join(home, "trust/ca.pem")), write(join(home, "trust/ca.key"))];
    vi.stubEnv("REQUESTS_CA_BUNDLE", path);
    const upstream = { ...realServer("filesystem", ["/"]), sandbox: { folders: [] } };
    await putToolRows(server, "NARROW", upstream, ["read_text_file"]);
    expect(await server.result("NARROW_READ_TEXT_FILE", { path })).toBe("private");
    expect((await server.dispatch({ key: "NARROW_READ_TEXT_FILE", args: { path: beside } })).ok).toBe(false);
  });

  test("a row can take the network away", async () => {
    const { server } = await confinedServer();
    const address = { host: "127.0.0.1", port: Number(new URL(server.url).port) };
    const content = block({}, JSON.stringify(["sh", "-c", connects(address)]));
    for (const network of [true, false]) {
      const key = `NETWORK_${network}`.toUpperCase();
      await server.putRow({ key, type: "fn", target: "exec", content, server: { sandbox: { network } } });
      expect((await server.dispatch({ key })).ok).toBe(network);
    }
  });

  test("status shows what is confined, and turning the sandbox on ends a server that is not", async () => {
    const server = await startServer();
    const grammar = (...args) => runCliProcess([...args, "--data", server.storage.data]);
    await putToolRows(server, "UP", stdioUpstream(), ["whoami"]);
    await putToolRows(server, "BOX", { command: "docker", args: ["run", "-i", "image"] }, ["echo"]);
    await grammar("sandbox", "off");
    const { pid } = await server.result("UP_WHOAMI", {});
    expect((await grammar("status")).stdout).toMatch(/Sandbox: off.*up: [^\n]*, unconfined/s);
    expect(isRunning(pid)).toBe(true);
    await grammar("sandbox", "on");
    await expect.poll(() => isRunning(pid), { timeout: 20_000 }).toBe(false);
    expect((await grammar("status")).stdout).toMatch(
      /Sandbox: on.*box: [^\n]*unconfined by us.*up: [^\n]*, confined/s,
    );
  });
});

describe.skipIf(process.platform !== "linux")("where no sandbox can start", () => {
  test.each([
    ["is missing", undefined, /bubblewrap is not installed/],
    ["is refused", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1", /refused it.*No permissions/],
  ])("as bubblewrap %s, nothing runs until the owner says so", async (_, script, cause) => {
    const bin = temporaryFolder();
    symlinkSync(process.execPath, join(bin, "node"));
    if (script) write(join(bin, "bwrap"), script, 0o755);
    const started = await spawnServer(["--allow-exec"], { env: { PATH: bin, GRAMMAR_NO_SANDBOX: "0" } });
    const owner = clientOf(started.url, { "x-terminal-key": started.ownerKey });
    await putToolRows(owner, "UP", stdioUpstream(), ["echo"]);
    const command = { key: "LOCAL_EXEC", args: ["printf ran"] };
    const refusal = {
      error: "unavailable",
      ran: false,
      message: expect.stringMatching(cause),
      fix: expect.stringMatching(/To mend it, .*`.+`.*`grammar sandbox off --data /),
    };
    expect([await owner.dispatch(command), await owner.dispatch({ key: "UP_ECHO" })]).toMatchObject([
      refusal,
      refusal,
    ]);
    await runCliProcess(["sandbox", "off"], { env: started.env });
    expect((await owner.dispatch(command)).result).toBe("ran");
    expect(await owner.result("UP_ECHO", { a: 1 })).toEqual({ a: 1 });
  });
});

test("the data folder cannot be allowed, and a run's token learns where it is", async () => {
  const server = await startServer();
  const { data } = server.storage;
  await expect(startServer({ data, sandboxAllow: [join(data, "upstreams")] })).rejects.toThrow("cannot open");
  const runner = await mint(server, "pfx:WORK_");
  expect((await runner.result("WORK_SANDBOX", {})).hidden).toContain(data);
});

test.each([
  [{ command: "x", sandbox: { folders: ["relative"] } }, "full"],
  [{ command: "x", sandbox: "no" }, "write false"],
  [{ command: "sh", args: ["-c", "docker run x"], sandbox: { network: false } }, "container"],
])("the server %j is refused", async (given, words) => {
  const row = { type: "mcp", target: "echo", content: block({}), server: given };
  const answer = await (await startServer()).request("PUT", "/api/directory/UP", row);
  expect(answer).toMatchObject({ error: "invalid_row", message: expect.stringContaining(words) });
});
