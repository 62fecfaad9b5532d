import { once } from "node:events";
import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { stripVTControlCharacters } from "node:util";
import { LOCATING } from "../../executor/git.js";
import { startProcess } from "../../executor/start.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { stringifyJson } from "../../kernel/json.js";
import { type Evidence, readEvidence } from "./evidence.js";
import type { Exit } from "./journal.js";
import type { Lease } from "./lease.js";
import { type Feedback, promptFor } from "./prompt.js";
import type { Run } from "./run.js";
import { Transcript } from "./transcript.js";
import { LONGEST_TIMER_MS, unlessAborted } from "./waiting.js";

const RATE_LIMIT =
  /rate[ _-]?limit|too many requests|\b(?:status|error|http|code)\W{0,4}(?:429|529)\b|overloaded|resource[ _]exhausted|usage limit|limit reached|hit your (?:\w+ )?limit|quota.{0,40}(?:exceeded|exhausted)|(?:exceeded|exhausted|insufficient).{0,40}quota/i;
/** Only a command's last words say why it ended. */
const LAST_WORDS_CHARS = 2000;
const REASON_CHARS = 300;
/** A process that escaped the tree may hold the pipes open. */
const DRAIN_MS = 2000;

export interface Attempt {
  lease: Lease;
  feedback: Feedback;
  cwd: string;
  env: Record<string, string>;
  /** A new folder for the files that the command is given. */
  folder: string;
  transcript: string;
}

export type Ending = { exit: Exit; reason?: string } & Evidence;

/** Runs the command once, and ends all that it started. */
export async function attempt(run: Run, given: Attempt): Promise<Ending> {
  const { lease, feedback, cwd } = given;
  const files = writeFiles(run, given);
  const inherited = Object.entries(run.secrets.inheritable()).filter(
    ([name]) => !lease.git || !LOCATING.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    ...given.env,
    ...files,
    PWD: cwd,
    GRAMMAR_URL: run.server.url,
    GRAMMAR_TOKEN: lease.token,
  };
  const argv = argumentsOf(run.plan.command, cwd, files.GRAMMAR_MCP_CONFIG);
  const { child, endTree } = await startProcess({ command: { argv }, env }, cwd, "pipe").catch((error) => {
    throw new GrammarError(
      "unavailable",
      `The command cannot be started. ${messageOf(error)}`,
      "Check that what follows -- runs in this terminal, and start the run again.",
    );
  });
  const exited = once(child, "exit");
  const streams = [child.stdout, child.stderr] as Readable[];
  const transcript = new Transcript(given.transcript, run.secrets);
  for (const stream of streams) transcript.follow(stream);
  const prompt = promptFor(lease.task, feedback, files.GRAMMAR_EVIDENCE_FILE, lease.git !== undefined);
  child.stdin?.on("error", () => {}).end(prompt);

  const { attemptTimeout } = run.plan;
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), Math.min(attemptTimeout * 1000, LONGEST_TIMER_MS));
  const status = await unlessAborted(unlessAborted(exited, late.signal), lease.signal);
  clearTimeout(timer);
  await endTree();
  await unlessAborted(
    Promise.allSettled(streams.map((pipe) => finished(pipe))),
    AbortSignal.timeout(DRAIN_MS),
  );
  const lastWords = stripVTControlCharacters(transcript.close().slice(-LAST_WORDS_CHARS)).trim();
  for (const stream of [child.stdin, ...streams]) stream?.destroy();

  const ended = (exit: Exit, reason?: string): Ending => ({ exit, reason, evidence: {} });
  if (run.signal.aborted) return ended("interrupted");
  if (lease.signal.aborted) return ended("lease_lost");
  if (!status) return ended("timed_out", `It was still running after ${attemptTimeout} s.`);
  const [code, signal] = status;
  if (code === 0) return { exit: "clean", ...readEvidence(files.GRAMMAR_EVIDENCE_FILE) };
  const lines = lastWords.split(/\s*[\r\n]\s*/);
  const limit = lines.findLast((line) => RATE_LIMIT.test(line));
  const telling = limit ?? lines.findLast((line) => /error|fatal|panic/i.test(line)) ?? lines.at(-1);
  const how = signal ? `It was ended by ${signal}` : `It exited with status ${code}`;
  return ended(
    limit ? "rate_limited" : "crashed",
    telling ? `${how}: ${telling.slice(0, REASON_CHARS)}` : `${how}.`,
  );
}

function writeFiles({ server }: Run, { folder, lease }: Attempt) {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const written = (name: string, content: object): string => {
    writeFileSync(join(folder, name), stringifyJson(content, 2), { mode: 0o600 });
    return join(folder, name);
  };
  const headers = { Authorization: `Bearer ${lease.token}` };
  return {
    GRAMMAR_TASK_FILE: written("task.json", lease.task),
    GRAMMAR_MCP_CONFIG: written("mcp.json", {
      mcpServers: { grammar: { type: "http", url: `${server.url}/api/mcp`, headers } },
    }),
    GRAMMAR_EVIDENCE_FILE: join(folder, "evidence.json"),
  };
}

/** Paths were typed in the user's folder. The program, and any file that the command's folder lacks, is found there. */
function argumentsOf(command: string[], cwd: string, mcpConfig: string): string[] {
  return command.map((word, index) => {
    const isOfUser = index === 0 ? /[\\/]/.test(word) : isFile(word) && !existsSync(resolve(cwd, word));
    return isOfUser ? resolve(word) : word.replaceAll("{mcp_config}", () => mcpConfig);
  });
}

function isFile(word: string): boolean {
  try {
    return /[\\/.]/.test(word) && statSync(word).isFile();
  } catch {
    return false;
  }
}
