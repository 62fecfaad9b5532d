// The search sets again, by words alone and with the model of `grammar embeddings install`, both through the real server.
// To measure another model, set GRAMMAR_EMBEDDINGS and GRAMMAR_EMBEDDINGS_MODEL.
//
// Blending in a root of the word score was tried. It gained on the short queries what it lost on BFCL Live.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, machine, percentile, startGrammar, startProgram } from "./harness.js";
import { get, percent, SETS, scoresOf, searcherOf } from "./search-sets.js";

if (!process.env.GRAMMAR_TEST_DATA) {
  console.log("Skipped: set GRAMMAR_TEST_DATA to the folder that holds openapi/ and search/.");
  process.exit();
}

const NONSENSE = [
  "wqpfj",
  "vvxk zrrt",
  "gnurf plibble",
  "kdjfhg sldkfj",
  "ooqqo",
  "fnord zibzab",
  "ytrewq",
  "p0q9w8",
];
const STATUS = "/api/directory/search/embeddings";
const CATCH_UP_MS = 10 * 60 * 1000;

async function caughtUp(server) {
  for (const deadline = Date.now() + CATCH_UP_MS; Date.now() < deadline; await sleep(200)) {
    const { state, error } = await get(server, STATUS);
    if (state === "ready") return;
    if (state !== "catching_up") throw new Error(`The model is ${state}: ${error}`);
  }
  throw new Error("The model did not catch up.");
}

async function measure({ score, targets, load }, model) {
  const set = load();
  const server = await startGrammar(model);
  let plain;
  try {
    if (!/^https?:/.test(model.GRAMMAR_EMBEDDINGS))
      execFileSync(process.execPath, [CLI, "embeddings", "install"], {
        env: { ...process.env, ...server.env },
      });
    set.importInto(server);
    plain = await startProgram([CLI, "serve", "--json", "--port", "0", "--embeddings", "off"], server.env);
    const words = await scoresOf(await searcherOf(plain, set), set.queries, score);
    await caughtUp(server);
    const search = await searcherOf(server, set);
    const times = [];
    const timed = async (q, tries = 10) => {
      const started = performance.now();
      const found = await search(q);
      const took = performance.now() - started;
      // On a busy machine the model can miss its second, and that answer is by words alone.
      if ((await get(server, STATUS)).state !== "ready" && tries > 1) {
        await sleep(2000);
        return timed(q, tries - 1);
      }
      times.push(took);
      return found;
    };
    const scores = await scoresOf((q) => timed(q), set.queries, score);
    const answered = await Promise.all(NONSENSE.map(search));
    await caughtUp(server);
    return {
      words: percent(words),
      "with meaning": percent(scores),
      target: targets[1],
      even: percent(scores.filter((_, index) => index % 2 === 0)),
      odd: percent(scores.filter((_, index) => index % 2 === 1)),
      "median ms": Number(percentile(times, 0.5).toFixed(1)),
      "nonsense answered": `${answered.filter((rows) => rows.length > 0).length} of ${NONSENSE.length}`,
    };
  } finally {
    await plain?.stop();
    await server.stop();
  }
}

const { GRAMMAR_EMBEDDINGS, GRAMMAR_EMBEDDINGS_MODEL } = process.env;
const model = { GRAMMAR_EMBEDDINGS, GRAMMAR_EMBEDDINGS_MODEL };
const quality = {};
for (const set of SETS) quality[`${set.name}, ${set.measure}`] = await measure(set, model);
console.log(machine());
console.table(quality);
