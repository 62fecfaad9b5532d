import { expect, test } from "vitest";
import { articleReader } from "../../src/runners/agent/prompt.js";

test("a prompt's article is read afresh each time, as the row's author and not as the caller", async () => {
  const texts = { style: "Be brief." };
  const open = async (name, intent, { caller }) => ({
    read: async () => texts[name] && `${caller.actor} ${intent}: ${texts[name]}`,
  });
  const read = articleReader(new Map([["article", { open }]]), { callerNamed: async (actor) => ({ actor }) });
  const context = { caller: { actor: "a-token" } };
  expect(await read("style", "owner", context)).toBe("owner read: Be brief.");
  texts.style = "Be kind.";
  expect(await read("style", "owner", context)).toBe("owner read: Be kind.");
  await expect(read("gone", "owner", context)).rejects.toThrow("the article gone, which does not exist");
});
