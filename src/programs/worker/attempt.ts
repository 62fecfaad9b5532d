import { once } from "node:events";
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  statSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { join, resolve } from "node:path";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { stripVTControlCharacters } from "node:util";
import { LOCATING } from "../../executor/git.js";
import { startProcess } from "../../executor/supervise.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../../kernel/json.js";
import { decodeTextFile } from "../../kernel/unicode.js";
import type { Exit } from "./journal.js";
import type { Lease } from "./lease.js";
import { type Feedback, promptFor } from "./prompt.js";
import type { Run, Secrets } from "./run.js";
import { LONGEST_TIMER_MS, unlessAborted } from "./waiting.js";

const RATE_LIMIT =
  /rate[ _-]?limit|too many requests|\b(?:status|error|http|code)\W{0,4}(?:429|529)\b|overloaded|resource[ _]exhausted|usage limit|limit reached|hit your (?:\w+ )?limit|quota.{0,40}(?:exceeded|exhausted)|(?:exceeded|exhausted|insufficient).{0,40}quota/i;
/** Only the end of a command's output is searched for why it failed. */
const LAST_OUTPUT_CHARS = 2000;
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
  const { child, endTree } = await startProcess(
    { command: { argv }, env, sandbox: "unconfined" },
    cwd,
    "pipe",
  ).catch((error) => {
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
  const lastOutput = stripVTControlCharacters(transcript.close().slice(-LAST_OUTPUT_CHARS)).trim();
  for (const stream of [child.stdin, ...streams]) stream?.destroy();

  const ended = (exit: Exit, reason?: string): Ending => ({ exit, reason, evidence: {} });
  if (run.signal.aborted) return ended("interrupted");
  if (lease.signal.aborted) return ended("lease_lost");
  if (!status) return ended("timed_out", `It was still running after ${attemptTimeout} s.`);
  const [code, signal] = status;
  if (code === 0) return { exit: "clean", ...readEvidence(files.GRAMMAR_EVIDENCE_FILE) };
  const lines = lastOutput.split(/\s*[\r\n]\s*/);
  const limit = lines.findLast((line) => RATE_LIMIT.test(line));
  const cause = limit ?? lines.findLast((line) => /error|fatal|panic/i.test(line)) ?? lines.at(-1);
  const how = signal ? `It was ended by ${signal}` : `It exited with status ${code}`;
  return ended(
    limit ? "rate_limited" : "crashed",
    cause ? `${how}: ${cause.slice(0, REASON_CHARS)}` : `${how}.`,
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

const MAX_BYTES = 100_000;

interface Evidence {
  evidence: JsonObject;
  /** Why the file gave none. */
  problem?: string;
}

function readEvidence(file: string): Evidence {
  const unusable = (why: string): Evidence => ({ evidence: {}, problem: `Your evidence file ${why}` });
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return unusable("was not written.");
    if (!stats.isFile()) return unusable("was not a plain file.");
    if (stats.size > MAX_BYTES) return unusable(`was over ${MAX_BYTES} bytes.`);
    const text = decodeTextFile(readFileSync(file));
    if (text === undefined) return unusable("was not text.");
    if (text.trim() === "") return unusable("was empty.");
    const evidence = parseJson(text);
    return isJsonObject(evidence) ? { evidence } : unusable("did not hold a JSON object.");
  } catch (error) {
    return unusable(`could not be read as JSON: ${messageOf(error)}`);
  }
}

const HEAD_CHARS = 10_000_000;
const TAIL_CHARS = 100_000;
/** A chunk may end within a secret, so up to this much of an unfinished line waits for the next. */
const HELD_BACK_CHARS = 1000;

/** What a command printed, without secrets. Of endless output it keeps the start and the end. */
class Transcript {
  private readonly descriptor: number;
  private readonly unfinished = new Map<Readable, string>();
  private headLeft = HEAD_CHARS;
  private overflow = 0;
  private recent = "";

  constructor(
    file: string,
    private readonly secrets: Secrets,
  ) {
    this.descriptor = openSync(file, "w", 0o600);
  }

  follow(stream: Readable): void {
    stream.setEncoding("utf8").on("data", (chunk: string) => {
      const text = this.secrets.redact((this.unfinished.get(stream) ?? "") + chunk);
      const cut = Math.max(text.lastIndexOf("\n") + 1, text.length - HELD_BACK_CHARS);
      const whole = /[\ud800-\udbff]/.test(text.charAt(cut - 1)) ? cut - 1 : cut;
      this.unfinished.set(stream, text.slice(whole));
      this.add(text.slice(0, whole));
    });
  }

  /** Gives the end of the output. */
  close(): string {
    for (const [stream, text] of this.unfinished) {
      stream.removeAllListeners("data");
      this.add(text);
    }
    const left = this.overflow - TAIL_CHARS;
    if (left > 0) this.write(`\n[${left} characters are left out]\n`);
    if (this.overflow > 0) this.write(this.recent.slice(-this.overflow));
    closeSync(this.descriptor);
    return this.recent;
  }

  private add(text: string): void {
    this.recent = (this.recent + text).slice(-TAIL_CHARS);
    const kept = text.slice(0, this.headLeft);
    this.headLeft -= kept.length;
    this.overflow += text.length - kept.length;
    if (kept) this.write(kept);
  }

  private write(text: string): void {
    try {
      writeSync(this.descriptor, text);
    } catch {
      // A full disk costs the transcript, and not the work.
    }
  }
}
