// The addresses at which MCP is served, and the 401 that leads a client from any of them to log in.
import type { Context } from "hono";
import { rootOf } from "../web/layout.js";

export const RESOURCE_METADATA = "/.well-known/oauth-protected-resource";

/** Whether this path, under the server's own address, is one of MCP's. */
export const isMcpPath = (path: string): boolean => /^(?:\/api\/mcp|\/mcp)?\/?$/.test(path);

/** The bare address is also the front page's. */
export const speaksMcp = ({ req }: Context): boolean =>
  req.method === "POST" ||
  req.header("mcp-protocol-version") !== undefined ||
  /text\/event-stream/i.test(req.header("accept") ?? "");

/** A client requires the metadata to name the very address that it was given, so the path and query go along. */
export function loginChallenge({ req }: Context, baseUrl: string): string {
  const { pathname, search } = new URL(req.url);
  const path = rootOf(baseUrl) + (pathname === "/" ? "" : pathname);
  const metadata = `${baseUrl}${RESOURCE_METADATA}${path}${search.replaceAll("\\", "%5C")}`;
  const error = req.header("authorization") === undefined ? "" : ', error="invalid_token"';
  return `Bearer realm="grammar"${error}, resource_metadata="${metadata}"`;
}
