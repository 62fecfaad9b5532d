/** Use this in place of `URL.canParse`, which on Node 26 accepts very long hosts that `new URL` then refuses. */
export function parseUrl(text: string, base?: string | URL): URL | undefined {
  try {
    return new URL(text, base);
  } catch {
    return undefined;
  }
}

export const isUrl = (text: string, base?: string | URL): boolean => parseUrl(text, base) !== undefined;
