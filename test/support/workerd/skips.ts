// The server tests that do not run on workerd, and why. A file has one reason, or one for each test or `describe`
// whose name holds the given words. An entry that matches nothing fails the run.

const DATA_FOLDER = "It is about Node's data folder, or a command that opens one.";
const DISK = "It is about the database's file and its disk, which on Cloudflare are the platform's.";
const LIBRARY = "It embeds the server in a Node program, or gives it rows written as functions.";
const NODES = "It needs several nodes on one database, and a Durable Object is one.";
const PROCESSES = "The server itself starts a process. A Worker's run on joined machines.";
const WORKSPACE = "It needs the server's own workspace. A Worker's files are on joined machines.";

export const SKIPS: Record<string, string | Record<string, string>> = {
  "costly-work": {
    "the tags of an emit stop": "Local workerd learns that a caller has left only when it next writes to it.",
  },
  exec: PROCESSES,
  "fair-turns": { "a caller's slow calls": LIBRARY },
  "full-disk": DISK,
  library: LIBRARY,
  "locked-database": DISK,
  "mcp-background": DATA_FOLDER,
  "mcp-processes": PROCESSES,
  nginx: "It puts a reverse proxy before Node's listener. A Worker's proxy is Cloudflare.",
  nodes: NODES,
  "objects-files": WORKSPACE,
  sandbox: PROCESSES,
  service: "It installs Node's server as a service of the operating system.",
  "silent-node": NODES,
};
