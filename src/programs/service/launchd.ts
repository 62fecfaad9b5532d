import { homedir, userInfo } from "node:os";
import { join } from "node:path";
import type { Manager } from "./manager.js";
import { waitFor } from "./processes.js";
import type { Service } from "./service.js";
import { runTool, tryTool } from "./tool.js";

const UNLOAD_WAIT_MS = 35_000;

const domain = (): string => `gui/${userInfo().uid}`;
const targetOf = ({ name }: Service): string => `${domain()}/${name}`;
const isLoaded = async (service: Service): Promise<boolean> =>
  (await tryTool(["launchctl", "print", targetOf(service)])).ok;

const element = (tag: string, text: string): string =>
  `<${tag}>${text.replace(/[&<>\r]/g, (char) => `&#${char.charCodeAt(0)};`)}</${tag}>`;
const string = (text: string): string => element("string", text);

/** launchd reads a property list only as it loads it, and `bootout` returns before the job has gone. */
async function unload(service: Service): Promise<void> {
  await tryTool(["launchctl", "bootout", targetOf(service)]);
  await waitFor(async () => !(await isLoaded(service)), UNLOAD_WAIT_MS);
}

export const launchd: Manager = {
  name: "launchd",
  // It tells only success from failure, and starts a job again after any failure.
  givingUpCode: 0,

  async problem() {
    const { ok } = await tryTool(["launchctl", "print", domain()]);
    return ok ? undefined : "this account is not logged in at the Mac's own screen";
  },

  fileOf: ({ name }) => join(homedir(), "Library", "LaunchAgents", `${name}.plist`),

  textOf: ({ name, args, log }, { launch }) => `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>ProgramArguments</key><array>${[launch.node, ...args].map(string).join("")}</array>
  <key>EnvironmentVariables</key><dict>${Object.entries(launch.env)
    .map(([variable, value]) => element("key", variable) + string(value))
    .join("")}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>30</integer>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key>${string(log)}
  <key>StandardErrorPath</key>${string(log)}
</dict>
</plist>
`,

  async enable(service) {
    await unload(service);
    await runTool(["launchctl", "enable", targetOf(service)]);
  },

  start: async (service, { file }) =>
    runTool(
      (await isLoaded(service))
        ? ["launchctl", "kickstart", "-k", targetOf(service)]
        : ["launchctl", "bootstrap", domain(), file],
    ),

  disable: unload,
  logCommand: ({ log }) => ["tail", log],
  notes: async () => [],
};
