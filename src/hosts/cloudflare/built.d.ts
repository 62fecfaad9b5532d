/** What Node reads from files. deploy/cloudflare/bundle.js puts it in the bundle. */
declare const BUILT: { version: string; codeHash: string; assets: Record<string, string> };

/** A Worker cannot compile code, so this is deployed as a module beside the bundle. */
declare module "*/quickjs.wasm" {
  const module: WebAssembly.Module;
  export default module;
}
