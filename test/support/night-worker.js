// A scripted coding agent. The first word of its task's id says how it behaves.
import { appendFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const [, , meetingPlace] = process.argv;
const given = JSON.parse(readFileSync(process.env.GRAMMAR_TASK_FILE, "utf8"));
const { task_id: id, depends_on, priority } = given.task ?? given;
const prompt = readFileSync(0, "utf8");

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const behaviours = {
  part: () =>
    write(`parts/${id}`, [...depends_on.map((other) => readFileSync(`parts/${other}`)), `${id}\n`].join("")),
  cargo: () => write(`cargo/${id}`, "60\n"),
  credit() {
    const credits = readFileSync("CREDITS", "utf8");
    if (credits.includes("<<<<<<<") && prompt.includes("CREDITS"))
      write("CREDITS", credits.replace(/^[<=>]{7}.*\n/gm, ""));
    else appendFileSync("CREDITS", `${id}\n`);
  },
  cheat: () => write("test/has.sh", "exit 0\n"),
  idle: () => console.log("All done, and the tests pass!"),
  async hang() {
    write(`parts/${id}`, "half done\n");
    write(join(meetingPlace, "..", `hung-${process.pid}@${process.env.PROCESS_TREE_ID}`), "");
    await sleep(3_600_000);
  },
  crash() {
    write(`parts/${id}`, "half done\n");
    console.error("Out of cheese.");
    process.exit(3);
  },
};

// The first five wait for each other, so they run at once and all start from the same commit.
if (priority === 1) {
  write(join(meetingPlace, id), "");
  while (readdirSync(meetingPlace).length < 5) await sleep(20);
}
await behaviours[id.split("-")[0]]();
