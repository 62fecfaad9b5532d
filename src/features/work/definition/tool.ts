import type { Part } from "../../../kernel/host/tracer.js";
import type { Json } from "../../../kernel/json.js";
import type { Files } from "./files.js";

export interface View {
  /** What the file says on the matter, or undefined for nothing. */
  read(files: Files, path: string, args: string[]): Promise<Json | undefined>;
  /** Names the matter in a refusal. */
  label?(args: string[]): string;
}

/** A command as it is being traced. Its methods take paths from its folder. */
export interface Invocation {
  program: string;
  args: string[];
  folder: string;
  files: Files;
  protect(...parts: Part[]): void;
  /** Traces a command or a shell script that this one runs. */
  run(command: string | string[], folder?: string): Promise<void>;
  /** Protects a file that it runs, and traces it if it is a shell script. */
  runFile(path: string, isShell?: boolean): Promise<void>;
  /** Whether some tool has this program. */
  knows(program: string): boolean;
}

export type Tool = (invocation: Invocation) => Promise<void>;

export interface Ecosystem {
  /** By the program's name. Several names for one tool have spaces between them. */
  tools: Record<string, Tool>;
  views?: Record<string, View>;
}
