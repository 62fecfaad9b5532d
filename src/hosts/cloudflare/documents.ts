import type { ConvertDescription } from "../../kernel/host/host.js";
import { stringifyJson } from "../../kernel/json.js";

export const convertDescription: ConvertDescription = async ({ location, options }, read) => {
  const { convertOpenApi } = await import("../../features/import/openapi/convert.js");
  const { rows, ...rest } = await convertOpenApi(new URL(location), { ...options, read } as never);
  return { rows: rows.map((row) => stringifyJson(row)), rest: stringifyJson(rest) };
};
