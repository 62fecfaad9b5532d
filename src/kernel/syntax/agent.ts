import { GrammarError, quoted } from "../errors.js";
import { parseAuth } from "./auth.js";
import { type DocBlock, oneLine } from "./doc-block.js";
import { type ModelChoice, parseModel } from "./model.js";
import { slotsOfText, type TextTemplate } from "./template.js";

type Prompt = (string | { article: string })[];
export type Header = { header: string; value: TextTemplate };

export interface AgentPlan {
  /** Absent for the server's default. */
  model?: ModelChoice;
  /** The vault name from `bearer:VAR`, which is sent as the provider expects a key. */
  key?: string;
  headers: Header[];
  /** The terms of its scope. With none, it calls nothing. */
  tools: string[];
  prompt: Prompt;
}

export const DEFAULT_MODEL = "default";

export function parseAgent(target: string, auth: string | null, block: DocBlock): AgentPlan {
  return {
    model: target === DEFAULT_MODEL || target === "" ? undefined : parseModel(target),
    ...parseCredentials(auth),
    tools: parseTools(oneLine(block.labels.TOOLS)),
    prompt: parsePrompt(block.rest),
  };
}

function parseCredentials(auth: string | null): Pick<AgentPlan, "key" | "headers"> {
  const headers = parseAuth(auth).map((credential) => {
    if ("header" in credential && slotsOfText(credential.value).every((slot) => "secret" in slot))
      return credential;
    throw new GrammarError(
      "invalid_row",
      "An agent's auth can only put vault variables in headers.",
      'Write bearer:VAR or headers:{"X-Key":"$VAR"}.',
    );
  });
  const key = /^bearer:\s*\$?(\w+)\s*$/im.exec(auth ?? "")?.[1];
  return { key, headers: headers.filter(({ header }) => !key || header !== "authorization") };
}

/** Terms may be parted by commas as well as spaces, and the line may end like a sentence. */
function parseTools(line: string): string[] {
  const terms = line
    .replace(/\.$/, "")
    .replace(/,\s*(?=read\b|act\b|[a-z]+:)/g, " ")
    .replace(/,\s+/g, ",")
    .split(/\s+/)
    .filter(Boolean);
  if (terms.some((term) => /^article:/i.test(term))) {
    throw new GrammarError(
      "invalid_row",
      "TOOLS cannot hold an agent to one article.",
      "Leave article: out, and call the agent with a token that has that scope.",
    );
  }
  if (terms.length === 0) return ["read"];
  return terms.join(" ").toLowerCase() === "none" ? [] : terms;
}

function parsePrompt(text: string): Prompt {
  return text.split(/\{\{ ?article:([^{}]*)\}\}/).map((part, index) => {
    if (index % 2 === 0) return part;
    if (/^[a-z0-9][a-z0-9-]*$/.test(part.trim())) return { article: part.trim() };
    throw new GrammarError(
      "invalid_row",
      `${quoted(part)} is not an article's slug.`,
      "Write {{article:slug}}, with lower-case letters, digits and dashes.",
    );
  });
}
