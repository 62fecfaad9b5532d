// The server tests that do not run on workerd, and why. A file has one reason, or one for each test or `describe`
// whose name holds the given words. An entry that matches nothing fails the run.

const DATA_FOLDER = "It is about Node's data folder, or a command that opens one.";
const DISK = "It is about the database's file and its disk, which on Cloudflare are the platform's.";
const KEY_FILES =
  "It rotates the keys in Node's data folder. A Worker's are secrets, which a deploy rotates.";
const LIBRARY = "It embeds the server in a Node program, or gives it rows written as functions.";
const NO_SERVER = "It needs no server, so it has no host.";
const NODES = "It needs several nodes on one database, and a Durable Object is one.";
const OWN_REPOSITORY =
  "It runs workers on the repository in the server's own workspace. `work-machines` runs them on a machine's.";
const OLD_FORMAT = "It opens a database that an older release wrote, and none ran on Cloudflare.";
const RENAMES = "It renames a table under a running server. The fault harness fills workerd's disk.";
const PROCESSES = "The server itself starts a process. A Worker's run on joined machines.";
const RESENT =
  "The runtime itself sends a GET, PUT or DELETE again when a reused connection turns out to be dead.";
const REFUSED_QUERY =
  "A Worker refuses such a query before it starts, as test/cloudflare/query.test.ts shows.";
const SERVE = "It is about `grammar serve`, which is Node's host.";
const SETUP =
  "It moves clients' programs into a server that starts them itself. `setup-remote` has a remote one.";
const STOPPING =
  "It is about a server that is told to stop, and finishes its calls first. A Worker gets no such notice.";
const WORKSPACE = "It needs the server's own workspace. A Worker's files are on joined machines.";

export const SKIPS: Record<string, string | Record<string, string>> = {
  "agent-providers": { "settings that name no model": NO_SERVER },
  "agent-search": "It runs on SQLite alone for its slow import, which `find-and-call` makes on workerd too.",
  "agent-turns": { "a thought whose opener": NO_SERVER },
  "authority-matrix": "It reads the routes from the server's own router. `no-way-up` runs on workerd.",
  "articles-privacy": { "of an older format": OLD_FORMAT },
  "audit-chain": {
    "two processes that append": NODES,
    "--retain-days deletes":
      "A Worker prunes on the hour, and not at each start. test/cloudflare/sleep.test.ts has that.",
  },
  backup:
    "It saves and restores the database in Node's data folder. test/cloudflare/move.test.ts does a Worker's.",
  cli: {
    "closes on a signal": SERVE,
    "refuses a port in use": SERVE,
    "works on the data folder": DATA_FOLDER,
    "mcp serves a client from the data folder": DATA_FOLDER,
    "mistakes in usage": NO_SERVER,
    "--help, which loads no command": NO_SERVER,
  },
  "cli-authority": {
    "refuses the old one": KEY_FILES,
    "keeps each former key": KEY_FILES,
    "cut short, is finished": KEY_FILES,
  },
  "cli-work": {
    "work add [": NO_SERVER,
    "with no server running": DATA_FOLDER,
    "the example's story": "The example starts `grammar serve` itself.",
  },
  "d1-query": {
    "a runaway query is ended": REFUSED_QUERY,
    "a query that hoards memory": REFUSED_QUERY,
  },
  embeddings: { "a local model that cannot load": "A Worker has no local model, and refuses the setting." },
  "embeddings-install": DATA_FOLDER,
  exec: PROCESSES,
  "fair-turns": { "a caller's slow calls": LIBRARY },
  "first-format": OLD_FORMAT,
  "format-13": OLD_FORMAT,
  "full-disk": DISK,
  "import-mcp": { "a project's commands": PROCESSES },
  library: LIBRARY,
  limits: {
    "a connection still serves after a body": "The runtime closes a connection whose body was left unread.",
  },
  "locked-database": DISK,
  "lost-commits": "It cuts the network between a node and PostgreSQL.",
  "machine-kills":
    "It runs `grammar serve` in a network namespace. `machines-faults` kills workerd under a machine.",
  "machines-distrust": {
    "whatever the server believes": NO_SERVER,
    "keeps a server to its folders": NO_SERVER,
    "a server's folders": NO_SERVER,
  },
  "machines-faults": {
    "a server outlives the wait": STOPPING,
  },
  "markdown-real": NO_SERVER,
  "signatures-real": NO_SERVER,
  mcp: { "when the server stops": STOPPING },
  "mcp-background": DATA_FOLDER,
  "mcp-notices": { "tells of a change made meanwhile": NODES },
  "mcp-processes": PROCESSES,
  "mcp-stdio": { "with no server running": DATA_FOLDER },
  "mcp-sync": { "works with no server": DATA_FOLDER },
  nginx: "It puts a reverse proxy before Node's listener. A Worker's proxy is Cloudflare.",
  nodes: NODES,
  oauth: {
    "logs in with no server running": DATA_FOLDER,
    "two server processes": NODES,
    "another node's verdict": NODES,
    "gives up and the server stops": STOPPING,
    "the database cannot take": RENAMES,
  },
  objects: { "file:notes": WORKSPACE },
  "objects-any-file": WORKSPACE,
  "objects-contention": { "file:log": WORKSPACE, "two processes": NODES },
  "objects-files": WORKSPACE,
  observing: {
    "has failed calls and faults": LIBRARY,
    "hides an argument": NO_SERVER,
    "hides the part of an argument": LIBRARY,
    "a reader who pauses": SERVE,
    "--trust-proxy": "A Worker is given each caller's address by Cloudflare.",
  },
  outbound: {
    "a PUT whose effect": RESENT,
    "a DELETE whose effect": RESENT,
    "a GET whose effect": RESENT,
    "proxy and certificate authority": "A Worker has no proxy, and no authorities of its own.",
  },
  "outbound-redirects": {
    "an allowed range by name":
      "A Worker cannot resolve a name itself, and Cloudflare reaches no private range.",
  },
  overload: { SIGTERM: STOPPING },
  paging: { "reads from the database about as many": "It counts what Node's database driver reads." },
  people: { "a member's task names no path": WORKSPACE },
  "published-calls": { "the object read": WORKSPACE },
  "receipt-truth": { "and is passed where it is plain": PROCESSES },
  receipts: { "a change that fails half-way": LIBRARY },
  sandbox: PROCESSES,
  service: "It installs Node's server as a service of the operating system.",
  setup: SETUP,
  "setup-rules": SETUP,
  "silent-node": NODES,
  "stored-index": {
    "whatever happens to two nodes": NODES,
    "a start reads only the rows": "It counts the queries of a catalog in the test's own process.",
  },
  survey: { "one that starts later reads only": NODES },
  "token-freshness": { "another process": NODES },
  "work-agents": OWN_REPOSITORY,
  "work-branch": OWN_REPOSITORY,
  "work-cheating": OWN_REPOSITORY,
  "work-kills": OWN_REPOSITORY,
  "work-landing": {
    "a workspace outside any repository": WORKSPACE,
    "after the workspace changes": WORKSPACE,
  },
  "work-machines": {
    "a token gets no command": PROCESSES,
    "a token's earlier task": WORKSPACE,
    "each computer's branch": WORKSPACE,
    "tasks that move from the server": WORKSPACE,
  },
  "work-night": OWN_REPOSITORY,
  "work-report": { "the live table": NO_SERVER },
  "work-repositories": OWN_REPOSITORY,
  "work-run": {
    "resumes from the kept branch": OWN_REPOSITORY,
    "with no server it serves": DATA_FOLDER,
    "a database that fails": RENAMES,
  },
  "work-run-target": OWN_REPOSITORY,
};
