/** The little of it that is used. TypeScript declares it only with the DOM. */
declare namespace WebAssembly {
  class Module {
    private readonly isModule: true;
  }
  class Instance {
    constructor(module: Module, imports: object);
    readonly exports: unknown;
  }
  class RuntimeError extends Error {}
  function compile(bytes: Uint8Array): Promise<Module>;
}
