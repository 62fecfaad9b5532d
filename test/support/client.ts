import { expect } from "vitest";
import { ANY_SHAPE, stringifyJson, tryParseJson } from "../../src/kernel/json.js";

/** A plain HTTP client of a server. An answer is its JSON, with `http: {status, headers, text}` hidden beside it. */
export function clientOf(url, credentials = {}) {
  async function request(method, path, body, headers = {}) {
    const response = await fetch(url + path, {
      method,
      redirect: "manual",
      headers: { ...credentials, ...headers },
      body:
        body === undefined || typeof body === "string" || body instanceof Uint8Array
          ? body
          : stringifyJson(body),
    });
    const text = await response.text();
    const http = { status: response.status, headers: response.headers, text };
    return Object.defineProperty(tryParseJson(text, ANY_SHAPE) ?? {}, "http", { value: http });
  }
  const succeeded = (answer) => {
    expect(answer, answer.http.text).toMatchObject({ ok: true });
    return answer;
  };
  const dispatch = (call, headers) => request("POST", "/api/dispatch", call, headers);
  return {
    url,
    request,
    dispatch,
    get: (path, headers) => request("GET", path, undefined, headers),
    /** Calls a row with a body or with args, and gives its result. */
    result: async (key, given) =>
      succeeded(await dispatch(typeof given === "string" ? { key, body: given } : { key, args: given }))
        .result,
    putRow: async ({ key, ...row }) => succeeded(await request("PUT", `/api/directory/${key}`, row)),
    setSecret: async (name, value, hosts = ["127.0.0.1"]) =>
      succeeded(await request("PUT", `/api/vault/${name}`, { value, hosts })),
  };
}
