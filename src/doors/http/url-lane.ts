import { z } from "zod";
import { parseArguments } from "../../kernel/arguments.js";
import { unauthorized } from "../../kernel/authority/refusals.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import type { Visit } from "./entrance.js";
import { declineLookAhead, respond } from "./io.js";

const laneQuery = z.strictObject({
  share: z.string(),
  invoke: z.string().optional(),
  body: z.string().optional(),
  select: z.string().optional(),
  repairs: z.string().optional(),
});

/** A call by GET, for models that can only open links. */
export async function serveUrlLane(
  dispatcher: Dispatcher,
  { context, callOptions }: Visit,
): Promise<Response> {
  if (callOptions.caller.kind === "anonymous")
    throw unauthorized("This link has no token.", "Add &share= and a short-lived token.");
  const declined = declineLookAhead(context);
  if (declined) return declined;
  const { req } = context;
  const { invoke, body, select, repairs } = parseArguments(laneQuery, req.query(), "bad_request");
  return respond(
    await dispatcher.dispatch({ key: req.param("key") ?? invoke ?? "", body, select, repairs }, callOptions),
  );
}
