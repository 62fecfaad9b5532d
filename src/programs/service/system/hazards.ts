import { dirname } from "node:path";
import { tryTool } from "../tool.js";
import { COMMAND, SYSTEM_PATH } from "./layout.js";

/** Their members can mount or read any file as root. */
const ROOT_GROUPS = ["root", "docker", "lxd", "incus-admin", "libvirt", "disk"];

function findsRootsCopy(sudosPath: string): boolean {
  const folders = sudosPath.split(":");
  const at = folders.indexOf(dirname(COMMAND));
  return at >= 0 && folders.slice(0, at).every((folder) => SYSTEM_PATH.split(":").includes(folder));
}

/** The ways in which this account, and so any agent in it, can become root unasked. Only root can tell `sudosPath`. */
export async function waysToRoot(sudosPath = SYSTEM_PATH): Promise<string[]> {
  // sudo lists the rules unasked only if one of them needs no password. -k sets aside a remembered one.
  const [rules, groups] = await Promise.all([tryTool(["sudo", "-k", "-n", "-l"]), tryTool(["id", "-Gn"])]);
  return [
    ...(rules.ok
      ? [
          "sudo asks this account for no password, for some commands or for all. See `sudo -l`, and take NOPASSWD out with `sudo visudo`.",
        ]
      : []),
    ...(findsRootsCopy(sudosPath)
      ? []
      : [
          `\`sudo grammar\` does not find root's copy first, and may run one that this account can change. Type \`sudo ${COMMAND}\`, or start secure_path with ${dirname(COMMAND)} in \`sudo visudo\`.`,
        ]),
    ...ROOT_GROUPS.filter((group) => groups.output.split(" ").includes(group)).map(
      (group) =>
        `this account is in the group ${group}, which is as good as root. Leave it with \`sudo gpasswd -d $USER ${group}\`, and log in again.`,
    ),
  ].map((way) => `An agent may still read the keys: ${way}`);
}
