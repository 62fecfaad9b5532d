import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CLI } from "../support/cli.js";
import { modelReply } from "../support/model.js";
import { hasSandbox, SANDBOX_ENV } from "../support/sandbox.js";
import { temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";
import { ROOT } from "./pages.js";

/** All that a guide finds on its path, so that it can start no installer, container or agent. */
const PROGRAMS = [
  "bash",
  "sh",
  "env",
  "cat",
  "cp",
  "mkfifo",
  "git",
  "curl",
  ...(hasSandbox ? ["bwrap"] : []),
];

const STAND_INS = {
  "bin/grammar": `#!/bin/sh\nexec node '${CLI}' "$@"`,
  "bin/npm": '#!/bin/sh\ncase "$*" in ci) ;; test) exec sh test/check.sh ;; *) exit 1 ;; esac',
};

/** The reader's other terminal: `grammar serve` replaces the running server, and returns once it is ready. */
const PRELUDE = `
set -eEo pipefail
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
stop() { if [ -n "$server" ]; then kill "$server"; wait "$server"; fi; }
trap stop EXIT
mkfifo ~/ready
grammar() {
  case "$1 $2" in
    "serve "*)
      stop
      "$HOME/bin/grammar" "$@" --json > ~/ready &
      server=$!
      read -r ready < ~/ready
      echo "$ready"
      [[ $ready =~ '"url":"http://'([0-9.:]+) ]]
      address=\${BASH_REMATCH[1]} ;;
    "stop ") command grammar stop; wait "$server"; server= ;;
    "login "*) command grammar "$@" 2> >(browse) ;;
    "vault set") command grammar "$@" <<< a-value-typed-at-the-prompt ;;
    *) command grammar "$@" ;;
  esac
}
browse() { while read -r line; do case $line in http*) curl -sS "$BROWSER_AT" -d "$line" ;; *) echo "$line" ;; esac; done; }
curl() { command curl --fail-with-body "$@"; }
field() { node -p "JSON.parse(fs.readFileSync(0, 'utf8')).$1"; }
`;

const answerAsAnyHost = ({ url }) => modelReply(url, "No task is open.") ?? [];

function furnish(home, files) {
  for (const [path, content] of Object.entries({ ...STAND_INS, ...files })) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    const text = typeof content === "string" ? content : JSON.stringify(content);
    writeFileSync(join(home, path), text.replaceAll("{home}", home), { mode: 0o755 });
  }
  const found = execFileSync("sh", ["-c", 'for name; do command -v "$name"; done', "-", ...PROGRAMS]);
  for (const [at, path] of found.toString().trim().split("\n").entries())
    symlinkSync(path, join(home, "bin", PROGRAMS[at]));
  symlinkSync(process.execPath, join(home, "bin/node"));
  symlinkSync(join(ROOT, "examples"), join(home, "shop/examples"));
}

/** Runs a page's blocks in one bash, in `~/shop` of a new home. `strays` are its tries at other hosts. */
export async function runGuide(blocks, { files, needs, before = "", after = "", fill = {} }, cleanUp) {
  const home = temporaryFolder(cleanUp);
  const standIn = await startUpstream(answerAsAnyHost, cleanUp);
  const proxy = await startUpstream((_, response) => response.writeHead(502).end(), cleanUp);
  proxy.server.on("connect", (request, socket) => {
    proxy.requests.push(request);
    socket.destroy();
  });
  furnish(home, files);

  let script = [before, ...blocks.map(({ text }) => text), after].join("\n");
  for (const [placeholder, value] of Object.entries(fill))
    script = script.replaceAll(placeholder, () => value);
  script = script.replace(/\b(?:127\.0\.0\.1|localhost):(\d+)/g, (_, named) =>
    named === "8787" ? "$address" : `127.0.0.1:${standIn.port}`,
  );
  const services = await needs?.(cleanUp);
  const log = join(home, "log");
  const shell = spawn("bash", ["-c", `exec > '${log}' 2>&1\n${PRELUDE}${script}`], {
    cwd: join(home, "shop"),
    stdio: "ignore",
    detached: true,
    env: {
      ...services,
      ...SANDBOX_ENV,
      HOME: home,
      PATH: join(home, "bin"),
      GRAMMAR_PORT: "0",
      GRAMMAR_MODEL_URL: `anthropic=${standIn.url}/v1,ollama=${standIn.url}/v1`,
      STAND_IN: standIn.url,
      http_proxy: proxy.url,
      https_proxy: proxy.url,
      no_proxy: "127.0.0.1",
    },
  });
  cleanUp(() => shell.exitCode === null && process.kill(-shell.pid, "SIGKILL"));
  const [code] = await once(shell, "exit");
  return { code, output: readFileSync(log, "utf8"), strays: proxy.requests.map(({ url }) => url) };
}
