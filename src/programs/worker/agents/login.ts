import { randomUUID } from "node:crypto";
import {
  closeSync,
  ftruncateSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  writeFileSync,
  writeSync,
} from "node:fs";
import { isDeepStrictEqual } from "node:util";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  objectOr,
  stringifyJson,
  tryParseJson,
} from "../../../kernel/json.js";
import { readPlainFile } from "../worker-files.js";

/** What a refresh changes, in any of the agents' files. Other fields can name an address to take settings from. */
const REFRESHED = /^(?:(?:access|refresh|id)(?:_?token)?|expires(?:_?at)?|expiry_date|last_refresh)$/i;

/**
 * A worker's copy of a login file. A refresh spends the old token, so new tokens must reach the owner's file, and
 * from there the other workers. Nothing else does.
 */
export class LoginCopy {
  /** Writing by the path could follow a link that the worker has put there. */
  private readonly descriptor: number;
  private ownersText = "";
  private seen: JsonObject = {};

  constructor(
    private readonly owners: string,
    private readonly copy: string,
  ) {
    this.descriptor = openSync(copy, "wx", 0o600);
    this.sync();
  }

  sync(): void {
    const file = realpathSync(this.owners);
    const text = readFileSync(file, "utf8");
    const [owners, copied] = [tryParseJson(text), this.readCopy()];
    // The owner's agent may be half way through writing it.
    if (!isJsonObject(owners)) return;
    const merged = withNewTokens(owners, this.seen, copied ?? this.seen);
    if (!isDeepStrictEqual(merged, owners)) {
      const draft = `${file}.${randomUUID()}.tmp`;
      this.ownersText = stringifyJson(merged, 2);
      writeFileSync(draft, this.ownersText, { mode: 0o600, flag: "wx", flush: true });
      renameSync(draft, file);
    } else if (text !== this.ownersText) {
      this.ownersText = text;
      // Claude Code keeps its logins to MCP servers beside its own.
      const { mcpOAuth: _, ...login } = owners;
      ftruncateSync(this.descriptor, writeSync(this.descriptor, stringifyJson(login), 0));
      this.seen = this.readCopy() ?? this.seen;
      return;
    }
    this.seen = copied ?? this.seen;
  }

  close(): void {
    closeSync(this.descriptor);
  }

  private readCopy(): JsonObject | undefined {
    const content = tryParseJson(readPlainFile(this.copy)?.toString() ?? "");
    return isJsonObject(content) ? content : undefined;
  }
}

/** The owner's login, with each token that the worker has replaced since `before`. None is added or emptied. */
function withNewTokens(owners: JsonObject, before: JsonObject, after: JsonObject): JsonObject {
  const merge = (name: string, value: Json | undefined): Json | undefined => {
    const given = after[name];
    if (isJsonObject(value)) return withNewTokens(value, objectOr(before[name]), objectOr(given));
    const isAlike = typeof given === typeof value && typeof given !== "object";
    return given && isAlike && given !== before[name] && REFRESHED.test(name) ? given : value;
  };
  return Object.fromEntries(Object.entries(owners).map(([name, value]) => [name, merge(name, value)]));
}
