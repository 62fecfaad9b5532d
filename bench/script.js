// What a script's limit on steps means in time: how fast a script spends them, by how long an endless one lasts.
import { DEFAULT_LIMITS } from "../dist/kernel/limits.js";
import { asOwner, machine, percentile, startGrammar } from "./harness.js";

const ROUNDS = 3;
const ENDLESS = {
  arithmetic: "for (let sum = 0, n = 0; ; n++) sum += n % 7;",
  "objects and text": "for (let n = 0; ; n++) JSON.parse(JSON.stringify({ id: n, name: 'Item ' + n }));",
};

async function secondsToLimit(server, code) {
  const started = performance.now();
  const { message } = await asOwner(server, "SCRIPT_RUN", { code }).catch((error) => error);
  if (!message?.includes("script_steps")) throw new Error(`It ended for another reason: ${message}`);
  return (performance.now() - started) / 1000;
}

const server = await startGrammar({ GRAMMAR_LOG_LEVEL: "error" });
try {
  console.log(`${machine()}; medians of ${ROUNDS}`);
  for (const [name, code] of Object.entries(ENDLESS)) {
    const times = [];
    while (times.length < ROUNDS) times.push(await secondsToLimit(server, code));
    const seconds = percentile(times, 0.5);
    const millions = DEFAULT_LIMITS.script_steps / seconds / 1e6;
    console.log(
      `${name}: stopped after ${seconds.toFixed(1)} s, at ${millions.toFixed(0)} million steps a second`,
    );
  }
} finally {
  await server.stop();
}
