import { tryTool } from "../tool.js";

/** Their members can mount or read any file as root. */
const ROOT_GROUPS = ["root", "docker", "lxd", "incus-admin", "libvirt", "disk"];

/** The ways in which this account, and so any agent in it, can become root unasked. */
export async function waysToRoot(): Promise<string[]> {
  // sudo lists the rules unasked only if one of them needs no password. -k sets aside a remembered one.
  const [rules, groups] = await Promise.all([tryTool(["sudo", "-k", "-n", "-l"]), tryTool(["id", "-Gn"])]);
  return [
    ...(rules.ok
      ? [
          "sudo asks this account for no password, for some commands or for all. See `sudo -l`, and take NOPASSWD out with `sudo visudo`.",
        ]
      : []),
    ...ROOT_GROUPS.filter((group) => groups.output.split(" ").includes(group)).map(
      (group) =>
        `this account is in the group ${group}, which is as good as root. Leave it with \`sudo gpasswd -d $USER ${group}\`, and log in again.`,
    ),
  ].map((way) => `An agent may still read the keys: ${way}`);
}
