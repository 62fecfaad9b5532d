import { GrammarError } from "../../../kernel/errors.js";
import type { Embed, RemoteModel } from "../../../kernel/host/embeddings.js";
import type { SendRequest } from "../../../kernel/host/host.js";
import { isJsonObject, tryParseJson } from "../../../kernel/json.js";
import { Secrets } from "../../../kernel/vault/secrets.js";
import type { Vault } from "../../../kernel/vault/vault.js";
import { junk } from "./vector.js";

const SHOWN_CHARS = 300;

/** Asks an OpenAI-compatible `/embeddings`. The key is read each time, so it can be set while the server runs. */
export function remoteEmbed({ url: base, model, key }: RemoteModel, vault: Vault, send: SendRequest): Embed {
  const url = new URL(`${base.replace(/(?:\/embeddings)?\/*$/, "")}/embeddings`);
  return async (input, signal) => {
    const secrets = key ? new Secrets(await vault.read([key], url.hostname)) : Secrets.NONE;
    secrets.requireAllowedAt(url);
    const headers = {
      "content-type": "application/json",
      ...(key && { authorization: `Bearer ${secrets.valueOf(key)?.trim()}` }),
    };
    const body = JSON.stringify({ model, input });
    const response = await send({ method: "POST", url, headers, body, signal, repeatable: true }).catch(
      (error) => {
        throw signal.aborted ? error : secrets.redactError(error);
      },
    );
    const text = new TextDecoder().decode(response.body);
    if (response.status !== 200) {
      throw new GrammarError(
        "upstream_error",
        `${url.host} answered ${response.status}: ${String(secrets.redact(text)).slice(0, SHOWN_CHARS)}`,
        "Check --embeddings, --embeddings-model and --embeddings-key.",
      );
    }
    const answer = tryParseJson(text);
    if (!isJsonObject(answer) || !Array.isArray(answer.data)) throw junk("an answer with no list named data");
    return answer.data
      .filter(isJsonObject)
      .sort((first, second) => Number(first.index ?? 0) - Number(second.index ?? 0))
      .map(({ embedding }) => embedding);
  };
}
