import { countTokens } from "gpt-tokenizer";
import { expect, test } from "vitest";
import { signatureOf } from "../../src/features/directory/signature.js";
import { TypeWriter } from "../../src/features/directory/type-writer.js";
import { stringifyJson } from "../../src/kernel/json.js";
import { convertRealApis, realData } from "../support/openapi-directory.js";
import { typeErrors } from "../support/typescript.js";

test("every real operation has a short signature that compiles", { timeout: 600_000 }, async ({
  skip,
  annotate,
}) => {
  skip(!realData, "Set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  const rows = (await convertRealApis("http://127.0.0.1:9")).flatMap((api) => api.rows);
  const signatures = Object.fromEntries(
    rows.map(({ input_schema, output_schema, ...row }) => {
      const stored = {
        input_schema: stringifyJson(input_schema),
        output_schema: stringifyJson(output_schema ?? {}),
      };
      const writer = new TypeWriter();
      return [row.key, writer.finish([signatureOf({ ...row, ...stored, server: null, enabled: 1 }, writer)])];
    }),
  );
  expect(Object.keys(signatures)).toHaveLength(2014);
  expect(typeErrors(signatures)).toEqual([]);

  const unnamed = rows.filter(({ key, input_schema }) =>
    input_schema.required.some((name) => !new RegExp(`[{\\s]"?${name}"?: `).test(signatures[key])),
  );
  expect(unnamed.map(({ key }) => key)).toEqual([]);
  const shaped = rows.filter(({ output_schema }) => output_schema).length;
  const tokens = Object.values(signatures)
    .map((text) => countTokens(text))
    .sort((first, second) => first - second);
  await annotate(`${shaped} have a result. Tokens: median ${tokens[1007]}, most ${tokens.at(-1)}`);
  expect(shaped).toBeGreaterThan(1900);
  expect(tokens[1007]).toBeLessThan(200);
  expect(tokens.at(-1)).toBeLessThan(1200);
  // Slack's description writes a choice as a list of items, and shows the cursor only in an example.
  expect(signatures.SLACK_USERS_INFO).not.toContain(")[]");
  expect(signatures.SLACK_CONVERSATIONS_HISTORY).toContain("next_cursor");
});
