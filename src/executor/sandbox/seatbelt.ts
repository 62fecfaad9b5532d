import { foldersAbove, foldersToPin, inOrder, realPath, type SandboxPolicy } from "./policy.js";

const text = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

/**
 * The profile for macOS's `sandbox-exec`, in which the last rule that matches decides. It cannot replace a folder,
 * so a `scratch` one is closed, and the process is given a temporary folder by TMPDIR.
 */
export function seatbeltProfile(policy: SandboxPolicy): string {
  const ordered = inOrder(policy.paths.map(({ path, access }) => ({ path: realPath(path) ?? path, access })));
  const open = ordered.filter(({ access }) => access === "read" || access === "write");
  const verdict = (isAllowed: boolean): string => (isAllowed ? "allow" : "deny");
  return [
    "(version 1)",
    "(allow default)",
    "(deny process-info* signal mach-priv-task-port)",
    "(allow process-info* signal mach-priv-task-port (target same-sandbox))",
    '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
    // Each of these has a program outside the sandbox act for it.
    "(deny appleevent-send lsopen job-creation)",
    // IMSG_SEND needs this one, and Messages runs no commands.
    ...(policy.sockets ? ['(allow appleevent-send (appleevent-destination "com.apple.MobileSMS"))'] : []),
    ...(policy.network ? [] : ["(deny network*)"]),
    ...ordered.flatMap((rule) => {
      const [place, writes] = [`(subpath ${text(rule.path)})`, rule.access === "write"];
      return [
        `(${verdict(open.includes(rule))} file-read* ${place})`,
        `(${verdict(writes)} file-write* file-link ${place})`,
        `(${verdict(writes || (policy.sockets && open.includes(rule)))} network-outbound (remote unix-socket ${place}))`,
      ];
    }),
    ...[...new Set(open.flatMap(({ path }) => foldersAbove(path)))].map(
      (folder) => `(allow file-read-metadata (literal ${text(folder)}))`,
    ),
    ...foldersToPin(ordered).map((folder) => `(deny file-write-unlink (literal ${text(folder)}))`),
    '(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|fd/[0-9]+)$"))',
    ...(policy.network
      ? ['(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))']
      : []),
  ].join("\n");
}
