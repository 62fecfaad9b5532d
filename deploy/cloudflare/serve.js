// `npm run cloudflare`: the Worker under workerd, on loopback.
import { once } from "node:events";
import { join } from "node:path";
import { announce, announcedServers, isListening, withdraw } from "../../dist/hosts/node/announcements.js";
import { Deployment } from "../../dist/hosts/node/deployments.js";
import { GrammarError } from "../../dist/kernel/errors.js";
import { bundle } from "./bundle.js";
import { nextSteps, workerCommand } from "./command.js";
import { startWorkerd } from "./workerd.js";

const { command, run } = workerCommand("cloudflare", ["allow-private"]);
command.option("--port <port>", "the port to listen on", Number, 8787);

await run(async ({ data, port }, settings) => {
  const deployment = new Deployment(data, "local");
  const running = announcedServers(deployment.path)[0]?.url;
  if (running && (await isListening(running))) {
    throw new GrammarError(
      "exists",
      `This data is being served already, at ${running}.`,
      "Stop that server, or choose another folder with --data.",
    );
  }
  const { TERMINAL_KEY, GRAMMAR_VAULT_KEY, NPM_PID } = process.env;
  const variables = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("GRAMMAR_"))),
    ...settings,
    TERMINAL_KEY: TERMINAL_KEY || deployment.key("owner"),
    GRAMMAR_VAULT_KEY: GRAMMAR_VAULT_KEY || deployment.key("vault"),
  };
  delete variables.GRAMMAR_DATA;
  deployment.prepare();
  const code = await bundle(join(deployment.path, "worker.js"));
  const server = await startWorkerd({ bundle: code, data: deployment.path, port, variables }).catch(
    (error) => {
      throw new GrammarError("unavailable", error.message, "Choose another with --port or --data.");
    },
  );
  await announce(deployment.path, server.url);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, server.close);
  // An npm that is killed passes no signal on.
  if (NPM_PID) setInterval(() => process.ppid !== Number(NPM_PID) && server.close(), 200).unref();
  console.log(`Serving under workerd at ${server.url}\nIts data is in ${deployment.path}`);
  console.log(nextSteps(server.url, data, TERMINAL_KEY && "the one that is set here"));
  await once(server.child, "exit");
  withdraw(deployment.path, server.url);
  if (!server.child.killed) process.exitCode = 1;
});
