import type { PreparedCall } from "../../kernel/dispatch/runner.js";
import type { JsonObject } from "../../kernel/json.js";
import type { Row } from "../../kernel/rows/row.js";
import type { ScriptRequest, Scripts } from "./run.js";

/** A call of a row that holds a script. */
export function scriptCall(row: Row, code: string, input: JsonObject, scripts: Scripts): PreparedCall {
  const { key, effect } = row.definition;
  // Scopes and clients trust a row that says that it only reads.
  const request: ScriptRequest = { code, input, key, readOnly: effect === "read" };
  return {
    reachesOutside: true,
    // Each of its calls waits for approval in its place.
    approvalEffect: "read",
    shape: () => ({ code, input }),
    continues: (options) => scripts.pausedAt(request, options),
    withSecrets: () => (context) => scripts.run(request, context),
  };
}
