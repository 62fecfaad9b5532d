import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { tryParseJson } from "../../src/kernel/json.js";
import { temporaryFolder } from "./storage.js";

const BOOT = fileURLToPath(new URL("boot.sh", import.meta.url));
const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const PASSWORD = "correct-horse";
const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export const canBoot =
  process.getuid?.() === 0 &&
  ["/lib/systemd/systemd", "/usr/bin/dbus-daemon"].every(existsSync) &&
  (existsSync("/usr/bin/sudo") || Boolean(process.env.GRAMMAR_TEST_DEBS)) &&
  spawnSync("findmnt", ["-t", "cgroup2"]).status === 0;

/** The package and Node in the user's own home, as nvm leaves them. sudo gets its password as a person would give it. */
const ADD_ADA = `
useradd -m -s /bin/bash -G sudo ada && echo ada:${PASSWORD} | chpasswd && loginctl enable-linger ada
cd /home/ada && mkdir -p .nvm/bin .nvm/lib/build-grammar && cd .nvm
cp /mnt/node bin/node && cp -r /mnt/checkout/dist /mnt/checkout/package.json lib/build-grammar
ln -s /mnt/checkout/node_modules lib/build-grammar && ln -s ../lib/build-grammar/dist/cli/main.js bin/grammar
printf '#!/bin/sh\\necho "$TYPED"\\n' > bin/type-password && chmod +x bin/type-password
chown -R ada: /home/ada && systemctl start user@$(id -u ada)`;

/** A throwaway copy of this machine under a real systemd, with the user ada logged in. */
export async function bootedSystem() {
  expect(canBoot, "This test needs root, systemd, D-Bus, sudo and cgroup 2, and CI may not skip it").toBe(
    true,
  );
  const boot = spawn(BOOT, [temporaryFolder(), CHECKOUT, process.execPath], {
    stdio: ["pipe", "ignore", "pipe"],
  });
  const exited = once(boot, "exit");
  let log = "";
  boot.stderr.on("data", (piece) => (log += piece));
  onTestFinished(async () => {
    boot.stdin.end();
    await exited;
  });
  const childrenOf = (pid) =>
    readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  const findInit = () =>
    childrenOf(boot.pid)
      .flatMap(childrenOf)
      .find((pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "systemd\n");
  await expect.poll(() => findInit() ?? log, { timeout: 60_000 }).toMatch(/^\d+$/);
  const init = findInit();

  const inside = async (argv, env) => {
    const child = spawn("nsenter", ["--target", init, "--all", ...argv], {
      env,
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "exit"),
    ]);
    return { code, stdout: stdout.trim(), stderr, json: tryParseJson(stdout) };
  };
  const shell = (tried) =>
    Object.assign(
      async (script, env) => {
        const outcome = await tried(script, env);
        expect(outcome.code, `${script}\n${outcome.stdout}\n${outcome.stderr}`).toBe(0);
        return outcome.json ?? outcome.stdout;
      },
      { try: tried },
    );
  const root = shell((script, env) =>
    inside(["bash", "-ec", script], { PATH: SYSTEM_PATH, HOME: "/root", ...env }),
  );
  await expect
    .poll(async () => (await root.try("systemctl is-active systemd-logind")).stdout, { timeout: 60_000 })
    .toBe("active");
  await root(ADD_ADA);
  const login = {
    HOME: "/home/ada",
    USER: "ada",
    PATH: `/home/ada/.nvm/bin:${SYSTEM_PATH}`,
    XDG_RUNTIME_DIR: `/run/user/${await root("id -u ada")}`,
  };
  const asAda = (more) =>
    shell((script, env) =>
      inside(["setpriv", "--reuid=ada", "--regid=ada", "--init-groups", "bash", "-ec", `cd; ${script}`], {
        ...login,
        ...more,
        ...env,
      }),
    );
  return {
    root,
    /** A free shell in ada's account. */
    agent: asAda({}),
    /** The same, with the password. */
    ada: asAda({ DISPLAY: ":0", SUDO_ASKPASS: "/home/ada/.nvm/bin/type-password", TYPED: PASSWORD }),
  };
}
