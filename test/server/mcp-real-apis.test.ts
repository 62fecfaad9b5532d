/** @module-tag real-data */
import { countTokens } from "gpt-tokenizer";
import { expect, test } from "vitest";
import { connectMcp, refusalsOf } from "../support/mcp.js";
import { importRealApis, realData } from "../support/openapi-directory.js";
import { startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

test.skipIf(!realData)(
  "every row of nine real APIs has a schema that clients accept",
  { timeout: 300_000 },
  async () => {
    const server = await startServer();
    const imported = await importRealApis(server, (await startUpstream()).url);
    const { tools } = await (await connectMcp(server, { query: "all=1" })).listTools();
    const byName = new Map(tools.map((tool) => [tool.name, tool]));
    for (const { key, input_schema } of imported.flatMap(({ rows }) => rows)) {
      const { inputSchema } = byName.get(key);
      expect(refusalsOf(inputSchema), key).toEqual([]);
      expect(Object.keys(inputSchema.properties), key).toHaveLength(input_schema["x-arg-order"].length);
      // Only the bare names and types of very many arguments may pass the limit.
      const text = JSON.stringify(inputSchema);
      if (text.length > 6000) expect(text, key).not.toMatch(/"description":"|"enum":\[/);
    }
    const usual = await (await connectMcp(server)).listTools();
    expect(countTokens(JSON.stringify(usual.tools))).toBeLessThan(4000);
  },
);
