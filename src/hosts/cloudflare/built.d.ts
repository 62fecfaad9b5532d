/** What Node reads from files. deploy/cloudflare/bundle.js puts it in the bundle. */
declare const BUILT: { version: string; codeHash: string; assets: Record<string, string> };
