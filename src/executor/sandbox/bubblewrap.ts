import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  accessAt,
  foldersToPin,
  inOrder,
  type PathRule,
  resolveRules,
  rules,
  type SandboxPolicy,
} from "./policy.js";

/** Graphics, sound, cameras and serial lines. Disks and terminals are never passed in. */
const DEVICES = /^(?:dri|kfd|dxg|nvidia.*|snd|video\d+|tty(?:USB|ACM)\d+)$/;
/** Each entry of a rebuilt folder costs a mount. */
const MAX_REBUILT_ENTRIES = 300;

/** The options of `bwrap` that enforce a policy on this machine's files as they are now. */
export function bubblewrapArguments(policy: SandboxPolicy): string[] {
  const given = resolveRules(policy.paths);
  const sockets = policy.sockets ? [] : listeningSockets(given);
  const { ordered, links } = withoutHiddenFiles(inOrder([...given, ...sockets]));
  // A mount point cannot be renamed.
  const mounts = inOrder([...ordered, ...rules("write", foldersToPin(ordered))]).filter(
    (rule) => rule.access !== "none" || rule.path === "/" || accessAt(ordered, dirname(rule.path)) !== "none",
  );
  const emptied = mounts.filter(({ path, access }) => access === "none" && isFolder(path));
  const [root = [], ...others] = mounts.map((rule) => mountOf(rule, emptied.includes(rule)));
  const devices =
    accessAt(ordered, "/") === "write" ? readdirSync("/dev").filter((name) => DEVICES.test(name)) : [];
  return [
    ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"],
    policy.network ? [] : ["--unshare-net"],
    root,
    // Root needs no capability to write the kernel's settings.
    [
      "--proc",
      "/proc",
      "--ro-bind",
      "/proc/sys",
      "/proc/sys",
      "--ro-bind-try",
      "/sys",
      "/sys",
      "--dev",
      "/dev",
    ],
    ...devices.map((name) => ["--dev-bind-try", `/dev/${name}`, `/dev/${name}`]),
    ...others,
    ...links.map(copyOfLink),
    ...emptied.map(({ path }) => ["--remount-ro", path]),
  ].flat();
}

function mountOf({ path, access }: PathRule, isEmptied: boolean): string[] {
  if (access === "write") return ["--bind-try", path, path];
  if (access === "read") return ["--ro-bind-try", path, path];
  return access === "scratch" || isEmptied ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
}

function copyOfLink(link: string): string[] {
  try {
    return ["--symlink", readlinkSync(link), link];
  } catch {
    // It has gone since its folder was listed.
    return [];
  }
}

const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;

/**
 * A mount over a file falls away when a program outside replaces that file. So a read-only folder that holds a
 * hidden file is rebuilt from its other entries.
 */
function withoutHiddenFiles(given: PathRule[]): { ordered: PathRule[]; links: string[] } {
  const files = given.filter(({ path, access }) => access === "none" && !isFolder(path));
  const byPath = new Map(given.map((rule) => [rule.path, rule]));
  const links: string[] = [];
  for (const folder of new Set(files.map(({ path }) => dirname(path)))) {
    const entries = folder !== "/" && accessAt(given, folder) === "read" ? entriesOf(folder) : undefined;
    if (!entries || entries.length > MAX_REBUILT_ENTRIES) continue;
    byPath.set(folder, { path: folder, access: "none" });
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (entry.isSymbolicLink()) links.push(path);
      else if (!byPath.has(path)) byPath.set(path, { path, access: "read" });
    }
  }
  return { ordered: inOrder([...byPath.values()]), links };
}

function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return undefined;
  }
}

/** A read-only mount does not stop a connection, so each socket under one is hidden. */
function listeningSockets(given: PathRule[]): PathRule[] {
  const paths = readFileSync("/proc/net/unix", "utf8").match(/(?<= \d+ )\/.*$/gm) ?? [];
  return resolveRules(rules("none", [...new Set(paths)])).filter(
    ({ path }) => accessAt(given, path) === "read" && statSync(path, { throwIfNoEntry: false })?.isSocket(),
  );
}
