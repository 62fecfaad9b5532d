// The places on a user's machine that a sandbox treats specially. Those that do not exist are ignored.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { homedir, tmpdir, userInfo } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

const words = (text: string): string[] => text.trim().split(/\s*[,\n]\s*/);

const CREDENTIALS = words(`
  .ssh, .gnupg, .aws, .azure, .kube, .docker, .oci, .password-store, .1password, .pki, .terraform.d, .pulumi, .fly
  .netrc, .git-credentials, .pgpass, .pg_service.conf, .postgresql, .my.cnf, .vault-token, .s3cfg, .boto, .Xauthority
  .npmrc, .yarnrc.yml, .pypirc, .gem/credentials, .cargo/credentials, .cargo/credentials.toml, .m2/settings.xml
  .gradle/gradle.properties, .cache/huggingface/token, .local/share/keyrings, .local/share/kwalletd, .mozilla
  .bash_history, .zsh_history, .psql_history, .mcp-auth, Library/Keychains, Library/Cookies
  .claude, .codex, .gemini, .cursor, .copilot, .local/share/opencode, .wrangler, Library/Preferences/.wrangler`);

/** Under the folder where programs keep their settings. */
const SETTINGS_WITH_CREDENTIALS = words(`
  gcloud, gh, glab-cli, hub, op, doctl, rclone, sops, containers, git/credentials, github-copilot, opencode
  google-chrome, chromium, Google/Chrome, Firefox, Claude, Code, Code - Insiders, Cursor, .wrangler`);

const VARIABLES_NAMING_CREDENTIALS = words(`
  GNUPGHOME, KUBECONFIG, DOCKER_CONFIG, AWS_SHARED_CREDENTIALS_FILE, GOOGLE_APPLICATION_CREDENTIALS, XAUTHORITY
  SSH_AUTH_SOCK, CLAUDE_CONFIG_DIR, CODEX_HOME, COPILOT_HOME`);

const named = (variables: string[]): string[] => variables.flatMap((name) => process.env[name] || []);
const under = (folders: string[], names: string[]): string[] =>
  folders.flatMap((folder) => names.map((name) => join(folder, name)));

/** ssh goes by the account's home, whatever HOME says. */
function homes(): string[] {
  try {
    return [...new Set([homedir(), userInfo().homedir])];
  } catch {
    return [homedir()];
  }
}

function startingWith(folder: string, prefix: string): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (name.startsWith(prefix) ? join(folder, name) : []));
  } catch {
    return [];
  }
}

/** The user's keys and logins, and the clients' files that hold our tokens. */
export function credentials(): string[] {
  const settings = [
    ...under(homes(), [".config", "Library/Application Support"]),
    ...named(["XDG_CONFIG_HOME"]),
  ];
  return [
    ...under(homes(), CREDENTIALS),
    ...under(settings, SETTINGS_WITH_CREDENTIALS),
    ...under(named(["GEMINI_CLI_HOME"]), [".gemini"]),
    ...under(named(["XDG_DATA_HOME"]), ["opencode"]),
    ...homes().flatMap((home) => startingWith(home, ".claude.json")),
    ...named(VARIABLES_NAMING_CREDENTIALS),
  ];
}

const PROJECT_FILES = words(
  ".mcp.json, .cursor/mcp.json, .vscode/mcp.json, .codex/config.toml, .gemini/settings.json",
);

/** Those of a project's own client files that hold a token of ours, however it got there. */
export const projectTokenFiles = (project: string): string[] =>
  under([resolve(project)], PROJECT_FILES).filter((file) => {
    try {
      return statSync(file).isFile() && /gt_[\w-]{43}/.test(readFileSync(file, "utf8"));
    } catch {
      return false;
    }
  });

export const withBackups = (files: string[]): string[] =>
  files.flatMap((file) => [file, ...startingWith(dirname(file), `${basename(file)}.grammar-backup`)]);

const SYSTEM = /^\/(?:usr|s?bin|lib\w*|etc|opt|nix|snap|proc|sys|dev|System|Library|private)$/;

/** The top-level folders that are not the system's own. */
export const usersFolders = (): string[] =>
  startingWith("/", "").filter(
    (path) => !SYSTEM.test(path) && statSync(path, { throwIfNoEntry: false })?.isDirectory(),
  );

/** Sockets of programs that run a command for whoever connects, and so outside the sandbox. */
export function daemonSockets(): string[] {
  const uid = process.getuid?.() ?? 0;
  const runtime = ["/var/run", "/run", `/run/user/${uid}`, ...named(["XDG_RUNTIME_DIR"])];
  const addressed = named(["DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS"]);
  return [
    ...under(runtime, words("docker.sock, docker, containerd, podman, crio, k3s, buildkit, libvirt, screen")),
    ...under(runtime, words("bus, dbus, systemd/private, snapd.socket")),
    ...under(homes(), words(".docker/run, .docker/desktop, .colima, .lima, .orbstack/run, .rd/docker.sock")),
    ...under(["/tmp", ...named(["TMUX_TMPDIR"])], [`tmux-${uid}`]),
    ...words("/var/snap/lxd/common/lxd/unix.socket, /var/lib/incus/unix.socket, /run/WSL"),
    ...addressed.flatMap((address) => /^unix:(?:\/\/|path=)([^,;]+)/.exec(address)?.[1] ?? []),
  ];
}

/** A sandbox has its own view of these. The real ones hold other processes, terminals and the kernel's settings. */
export const KERNEL_FOLDERS = ["/proc", "/sys", "/dev"];

/** Where other programs keep their temporary files and their sockets. */
export const temporaryFolders = (): string[] => ["/tmp", "/var/tmp", tmpdir()];

/** Under /run, which is otherwise replaced: name resolution, and NixOS's programs. */
export const NEEDED_IN_RUN = words(
  "/etc/resolv.conf, /run/systemd/resolve, /run/current-system, /run/opengl-driver",
);

/** Node, our own code, and the packages that it loads. */
export function installedProgram(): string[] {
  const root = fileURLToPath(new URL("../../..", import.meta.url));
  const shared = root.indexOf(`${sep}node_modules${sep}`);
  const packages = shared < 0 ? [] : [join(root.slice(0, shared), "node_modules")];
  return [process.execPath, ...packages, ...under([root], ["dist", "node_modules", "package.json"])];
}
