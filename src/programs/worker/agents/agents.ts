import type { Agent } from "./agent.js";
import { claude } from "./claude.js";
import { codex } from "./codex.js";
import { gemini } from "./gemini.js";
import { opencode } from "./opencode.js";

/** By the names of their programs. */
export const AGENTS = { claude, codex, gemini, opencode } satisfies Record<string, Agent>;

export type AgentName = keyof typeof AGENTS;
