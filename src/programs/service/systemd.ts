import { homedir, userInfo } from "node:os";
import { join } from "node:path";
import type { Managed, Manager } from "./manager.js";
import { runTool, tryTool } from "./tool.js";

/** EX_CONFIG, of sysexits.h. */
const GIVING_UP_CODE = 78;

/** One word of a unit, in which systemd expands no escape and no specifier. */
const quote = (text: string): string =>
  `"${text.replace(/["\\]|[^ -~\u0080-\uffff]/g, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`).replaceAll("%", "%%")}"`;

const systemctl = ({ runtimeFolder }: Managed, ...words: string[]): Promise<string> =>
  runTool(["systemctl", "--user", ...words], { ...process.env, XDG_RUNTIME_DIR: runtimeFolder });

export const systemd: Manager = {
  name: "systemd",
  givingUpCode: GIVING_UP_CODE,

  async problem() {
    const { ok, output } = await tryTool(["systemctl", "--user", "show", "--property=Version"]);
    return ok ? undefined : `this account's systemd does not answer (${output})`;
  },

  fileOf: ({ name }) =>
    join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd", "user", `${name}.service`),

  // systemd refuses a program whose path has a quote in it, so the shell passes Node's on.
  textOf: ({ role, args }, { launch }) => `# Written by \`grammar service install\`.
[Unit]
Description=build-grammar ${role}
StartLimitIntervalSec=120
StartLimitBurst=10

[Service]
Type=exec
ExecStart=/bin/sh -c ${['exec "$@"', "sh", launch.node, ...args].map((word) => quote(word).split("$").join("$$")).join(" ")}
Environment=${Object.entries(launch.env)
    .map((pair) => quote(pair.join("=")))
    .join(" ")}
SyslogIdentifier=grammar
Restart=on-failure
RestartSec=2
RestartPreventExitStatus=${GIVING_UP_CODE}
# Only the main process gets SIGTERM, so that calls which are finishing keep their MCP servers.
KillMode=mixed
TimeoutStopSec=30

[Install]
WantedBy=default.target
`,

  enable: (_, definition) => systemctl(definition, "enable", definition.file),

  async start({ name }, definition) {
    // Otherwise it is refused for a while after too many starts.
    await systemctl(definition, "reset-failed", name).catch(() => {});
    await systemctl(definition, "restart", name);
  },

  async disable({ name }, definition) {
    await systemctl(definition, "disable", "--now", name);
    await systemctl(definition, "reset-failed", name).catch(() => {});
  },

  logCommand: ({ name }) => ["journalctl", "--user", "--unit", name],

  async notes() {
    const { output } = await tryTool(["loginctl", "show-user", userInfo().username, "--property=Linger"]);
    return output === "Linger=yes"
      ? []
      : [
          "It runs only while you are logged in. To have it start at boot and outlast your logout, run `loginctl enable-linger`.",
        ];
  },
};
