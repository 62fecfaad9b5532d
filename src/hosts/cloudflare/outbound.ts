import type { OpenStream, OutboundRequest, SendRequest } from "../../kernel/host/host.js";
import { overLimit } from "../../kernel/limits.js";

export function createSendRequest(maxBytes: number): { send: SendRequest; stream: OpenStream } {
  const stream: OpenStream = async ({ method, url, headers, body, signal }: OutboundRequest) => {
    const response = await fetch(url, { method, headers, body, signal, redirect: "manual" });
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: response.body ?? new Blob([]).stream(),
    };
  };
  const send: SendRequest = async (request) => {
    const { body, ...head } = await stream(request);
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of body) {
      bytes += chunk.length;
      if (bytes > maxBytes)
        throw overLimit("The upstream's answer", "upstream_bytes", maxBytes).withDetails({ ran: true });
      chunks.push(chunk);
    }
    return { ...head, body: Buffer.concat(chunks) };
  };
  return { send, stream };
}
