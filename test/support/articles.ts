import { expect } from "vitest";

export function succeeded(answer) {
  expect(answer, answer.http.text).toMatchObject({ ok: true });
  return answer;
}

export const blocksOf = async (client, slug) =>
  succeeded(await client.get(`/api/blocks/article/${slug}`)).blocks;

export const markdownOf = async (client, slug) =>
  (await client.get(`/api/articles/${slug}?format=markdown`)).http.text;

/** Creates a public article or replaces one, and gives the answer with the article's blocks. */
export async function putArticle(client, slug, markdown, fields = {}) {
  const { body_hash: expected_hash, public: isPublic = true } = await client.get(`/api/articles/${slug}`);
  const put = succeeded(
    await client.request("PUT", `/api/articles/${slug}`, {
      markdown,
      expected_hash,
      public: isPublic,
      ...fields,
    }),
  );
  return { ...put, blocks: await blocksOf(client, slug) };
}

export const pin = ({ block_id, content_hash }) => ({ block_id, expected_hash: content_hash });

export const post = (client, path, body) => client.request("POST", `/api/blocks/${path}`, body);

/** Articles `a` and `b`, which share the first block of `a`. */
export async function sharedPair(server, fieldsOfB = {}) {
  const { blocks } = await putArticle(server, "a", "Drain the node. Then restart it.\n\nCheck the logs.\n");
  await putArticle(server, "b", "Before an upgrade.\n", fieldsOfB);
  succeeded(await post(server, "reuse", { slug: "b", ...pin(blocks[0]), position: 1 }));
  return blocks;
}
