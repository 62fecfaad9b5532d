// A scripted worker. The first word of its task's objective says how it behaves.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const { env } = process;
const { task_id, objective } = JSON.parse(readFileSync(env.GRAMMAR_TASK_FILE, "utf8"));
const noted = (name) => join(env.NOTES, `${task_id}.${name}`);
appendFileSync(noted("starts"), ".");
const attempt = statSync(noted("starts")).size;

const give = (text = '{"word":"yes"}') => writeFileSync(env.GRAMMAR_EVIDENCE_FILE, text);
const hang = () => setInterval(() => {}, 1000);
const act = (verb, body) =>
  fetch(`${env.GRAMMAR_URL}/api/work/task/${task_id}/${verb}`, {
    method: "POST",
    headers: { authorization: `Bearer ${env.GRAMMAR_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });

function die(words) {
  console.error(words);
  process.exitCode = 1;
}

function leaveChild() {
  const child = spawn("sleep", ["300"], { detached: true, stdio: "inherit" });
  child.unref();
  writeFileSync(noted("child"), `${child.pid}@${env.PROCESS_TREE_ID}`);
}

const BEHAVIOURS = {
  succeed: give,
  look() {
    const config = process.argv[2].replace("--config=", "");
    const seen = { env, prompt: readFileSync(0, "utf8"), mode: statSync(config).mode & 0o777 };
    const files = { config: readFileSync(config, "utf8"), task: readFileSync(env.GRAMMAR_TASK_FILE, "utf8") };
    writeFileSync(noted(`seen${attempt}`), JSON.stringify({ ...seen, ...files }));
    process.stdout.write(`token ${env.GRAMMAR_TOKEN.slice(0, 20)}`);
    setTimeout(() => console.log(env.GRAMMAR_TOKEN.slice(20)), 50);
    give(attempt === 1 ? "{oops" : '\uFEFF{"word":"yes"}\r\n');
  },
  flood() {
    leaveChild();
    process.stdout.write(`${"x".repeat(20_000_000)}the end`);
    give();
  },
  crash: () => die("Error: out of cheese"),
  hang,
  throttle: () => (attempt === 1 ? die("API Error: 429 rate_limit_error") : give()),
  submit: () => act("submit", { evidence: { word: "yes" } }),
  release: () => act("release", {}).then(hang),
  wait() {
    const timer = setInterval(() => existsSync(noted("go")) && clearInterval(timer), 50);
    give();
  },
  resume() {
    if (attempt > 1) return existsSync("half.txt") && give();
    writeFileSync("half.txt", "half");
    leaveChild();
    hang();
  },
};
await BEHAVIOURS[objective]();
