import { runCheck } from "../checks.js";
import { isJsonObject, type Json } from "../json.js";
import type { Offload } from "../metering/offload.js";
import { expectationsOf } from "../syntax/doc-block.js";
import type { Row } from "./row.js";

/** Why a row's test is not green on this result. */
export async function failuresOf(row: Row, result: Json, offload: Offload): Promise<string[]> {
  const checks = expectationsOf(row.block);
  const failures: string[] = [];
  for (const check of checks) {
    const failure = await runCheck(check, result, offload);
    if (failure !== undefined) failures.push(failure);
  }
  // An empty list or object can be a true answer, but only a check can vouch for that.
  const isEmpty =
    typeof result === "string"
      ? result.trim() === ""
      : result === null || (checks.length === 0 && !hasContent(result));
  if (isEmpty) failures.unshift("The call returned nothing.");
  if (isErrorBody(result)) failures.unshift("The call returned an error body.");
  return failures;
}

function hasContent(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null
    ? Object.keys(value).length > 0
    : value !== undefined && value !== null;
}

/** The usual ways in which an API says "no" with a 200. */
function isErrorBody(result: Json): boolean {
  if (!isJsonObject(result)) return false;
  const { ok, success, status, error, errors } = result;
  return (
    ok === false ||
    success === false ||
    status === "error" ||
    [error, errors].some((field) => Boolean(field) && hasContent(field))
  );
}
