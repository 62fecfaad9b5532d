import { join } from "node:path";
import type { Readable } from "node:stream";
import { isJsonObject, type Json, parseJson } from "../../../kernel/json.js";
import { totalOf, type Usage } from "../budget.js";
import { pathsIn, readPlainFile } from "../worker-files.js";
import type { Agent } from "./agent.js";

/** A longer line is a tool's output, and no report. */
const MAX_LINE_CHARS = 4_000_000;

/** Gathers what an agent says of its usage and its failure, during one attempt. */
export class AgentEvents {
  failure?: string;
  private total?: Usage;
  private readonly parts = new Map<string, Usage>();
  private readonly bytesRead = new Map<string, number>();

  constructor(
    private readonly agent: Agent,
    private readonly home: string,
  ) {}

  /** An agent that is cut short gives no total, and one that fails may give too low a one. */
  get usage(): Usage | undefined {
    const sum = totalOf([...this.parts.values()]);
    return this.total ? { ...this.total, tokens: Math.max(this.total.tokens, sum?.tokens ?? 0) } : sum;
  }

  follow(output: Readable): void {
    let unfinished = "";
    output.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = (unfinished + chunk).split("\n");
      unfinished = (lines.pop() ?? "").slice(0, MAX_LINE_CHARS);
      for (const line of lines) this.read("output", line);
    });
  }

  /** Reads the lines that its session files have gained. */
  readSessions(): void {
    for (const file of this.agent.sessions ? pathsIn(join(this.home, this.agent.sessions)) : []) {
      const start = this.bytesRead.get(file) ?? 0;
      const bytes = file.endsWith(".jsonl") ? readPlainFile(file, start) : undefined;
      if (!bytes) continue;
      const end = bytes.lastIndexOf("\n") + 1 || (bytes.length > MAX_LINE_CHARS ? bytes.length : 0);
      this.bytesRead.set(file, start + end);
      for (const line of bytes.toString("utf8", 0, end).split("\n")) this.read(file, line);
    }
  }

  private read(source: string, line: string): void {
    const event = eventIn(line);
    const told = isJsonObject(event) ? this.agent.read(event) : undefined;
    if (!told) return;
    if (told.part) this.parts.set(`${source} ${told.part.id}`, told.part);
    this.total = told.total ?? this.total;
    // An agent that goes on working has got over its failure.
    if (source === "output") this.failure = told.failure;
  }
}

/** An event holds whatever a tool gave the agent, so no line may stop the worker. One over a limit is skipped. */
function eventIn(line: string): Json | undefined {
  try {
    return parseJson(line);
  } catch {
    return undefined;
  }
}
