// Each layer imports only from the layers before it.
const LAYERS = [
  "util",
  "kernel",
  "runners",
  "executor",
  "client",
  "doors",
  "services",
  "features",
  "app",
  "hosts",
  "programs",
  "cli",
  "library",
  "index",
];

const within = (layers) => `^src/(${layers.join("|")})[/.]`;
const rule = (name, from, to) => ({ name, severity: "error", from, to });

/** What runs only on the user's own computer. All else must run on any host. */
const ON_NODE = [
  within(["executor", "client", "doors/cli", "hosts", "programs", "cli", "library"]),
  "^src/features/[^/]+/commands[/.]",
];

module.exports = {
  forbidden: [
    ...LAYERS.map((layer, index) =>
      rule(
        `${layer}-imports-only-earlier-layers`,
        { path: within([layer]) },
        { path: "^src/", pathNot: within(LAYERS.slice(0, index + 1)) },
      ),
    ),
    rule("every-file-is-in-a-layer", {}, { path: "^src/", pathNot: within(LAYERS) }),
    rule(
      "features-meet-only-through-rows",
      { path: "^src/features/([^/]+)/" },
      { path: "^src/features/[^/]+/", pathNot: "^src/features/$1/" },
    ),
    rule(
      "the-server-uses-no-node-api",
      { pathNot: ON_NODE },
      { dependencyTypes: ["core"], pathNot: "^(node:)?crypto$" },
    ),
    rule(
      "hosts-meet-only-in-shared",
      { path: "^src/hosts/([^/]+)/" },
      { path: "^src/hosts/", pathNot: "^src/hosts/($1|shared)/" },
    ),
    rule(
      "a-worker-has-no-computer",
      { path: "^src/hosts/(cloudflare|shared)/" },
      { path: [within(["executor", "client", "doors/cli"]), "^(node:)?(fs|os|worker_threads|https?)(/|$)"] },
    ),
    rule(
      "processes-start-in-the-executor",
      { pathNot: "^src/executor/start.ts$" },
      { path: "^(node:)?child_process$" },
    ),
    rule("no-cycles", {}, { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } }),
  ],
  options: { tsPreCompilationDeps: true, exclude: "node_modules|^dist/" },
};
