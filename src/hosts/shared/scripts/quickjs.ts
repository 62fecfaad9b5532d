// QuickJS, as quickjs-wasi compiles it and scripts/meter-wasm.js meters it. It is driven through its C functions,
// because the package's own wrapper can neither reach the meter nor use an instance again.

/** A value in the guest. */
export type Value = bigint;

interface Exports {
  memory: { buffer: ArrayBuffer };
  __stack_pointer: { value: number };
  fuel: { value: bigint };
  pages: { value: number };
  max_pages: { value: number };
  _initialize(): void;
  malloc(bytes: number): number;
  free(address: number): void;
  qjs_init(): number;
  qjs_get_context_ptr(): number;
  qjs_get_undefined(): number;
  qjs_set_max_stack_size(bytes: number): void;
  qjs_set_promise_rejection_handler(isOn: 1): void;
  qjs_new_host_function(name: number, length: number, arity: number): number;
  qjs_free_value(handle: number): void;
  qjs_is_job_pending(): number;
  qjs_execute_pending_job(): number;
  JS_Eval(context: number, code: number, length: number, file: number, flags: number): Value;
  JS_Call(context: number, callee: Value, self: Value, count: number, values: number): Value;
  JS_ParseJSON(context: number, text: number, length: number, file: number): Value;
  JS_GetPropertyStr(context: number, object: Value, name: number): Value;
  JS_ToCStringLen2(context: number, length: number, value: Value, isCesu8: 0): number;
  JS_FreeCString(context: number, text: number): void;
  JS_FreeValue(context: number, value: Value): void;
  JS_NewError(context: number): Value;
  JS_GetException(context: number): Value;
}

/** All that the guest can learn from outside, or tell it. */
export interface Outside {
  now: number;
  /** The guest called the host's one function. An error thrown here unwinds the guest, which cannot catch it. */
  receive(values: Value[]): void;
}

/** A script between two steps, apart from any instance. */
export interface Suspended {
  outside: Outside;
  fuel: number;
  pages: Uint8Array[];
}

export class GuestError extends Error {
  constructor(
    message: string,
    readonly trace: string,
  ) {
    super(message);
  }
}

const PAGE_BYTES = 65_536;
const STACK_BYTES = 400 * 1024;
const COMPILE_ONLY = 1 << 5;
const MAY_AWAIT = 1 << 7;
const EXCEPTION_TAG = 6n;
const SHORT_TEXT_BYTES = 4096;
const NOT_SUPPORTED = 52;
const NOBODY: Outside = { now: 0, receive() {} };

/** One instance, which runs one script after another. Each starts from the same bytes of memory. */
export class QuickJs {
  readonly #c: Exports;
  readonly #context: number;
  readonly #undefined: Value;
  readonly #guest: Value;
  readonly #stackTop: number;
  readonly #cleanHeap: Uint8Array;
  #outside = NOBODY;

  /** `setUp` is the text of a function that takes the host's function, and gives an object of those that `call` calls. */
  constructor(module: WebAssembly.Module, setUp: string) {
    const c = new WebAssembly.Instance(module, this.#imports()).exports as Exports;
    this.#c = c;
    this.fuel = Number.MAX_SAFE_INTEGER;
    c.pages.value = c.memory.buffer.byteLength / PAGE_BYTES;
    c.max_pages.value = c.pages.value * 4;
    this.#stackTop = c.__stack_pointer.value;
    c._initialize();
    c.qjs_init();
    c.qjs_set_max_stack_size(STACK_BYTES);
    c.qjs_set_promise_rejection_handler(1);
    this.#context = c.qjs_get_context_ptr();
    this.#undefined = this.#valueAt(c.qjs_get_undefined());
    const host = this.#withText("host", (name, length) => c.qjs_new_host_function(name, length, 0));
    this.#guest = this.#apply(this.evaluate(`"use strict"; (${setUp})`, "setup"), [this.#valueAt(host)]);
    this.#cleanHeap = new Uint8Array(c.memory.buffer.slice(this.#stackTop, this.bytes));
  }

  get fuel(): number {
    return Number(this.#c.fuel.value);
  }

  set fuel(steps: number) {
    this.#c.fuel.value = BigInt(steps);
  }

  /** The memory that this script has asked for. */
  get bytes(): number {
    return this.#c.pages.value * PAGE_BYTES;
  }

  /** The most that any script has asked of this instance. */
  get heldBytes(): number {
    return this.#c.memory.buffer.byteLength;
  }

  set maxBytes(bytes: number) {
    this.#c.max_pages.value = Math.min(bytes / PAGE_BYTES, 2 ** 15);
  }

  get isOutOfMemory(): boolean {
    return this.#c.pages.value > this.#c.max_pages.value;
  }

  /** Forgets the last script, in whatever state it was stopped. */
  reset(outside = NOBODY): void {
    const memory = new Uint8Array(this.#c.memory.buffer);
    memory.fill(0, 0, this.bytes).set(this.#cleanHeap, this.#stackTop);
    this.#c.pages.value = (this.#stackTop + this.#cleanHeap.length) / PAGE_BYTES;
    this.#c.__stack_pointer.value = this.#stackTop;
    this.#outside = outside;
  }

  /** Copies the script out, into pages from `spare` while there are any. Its stack is empty between steps. */
  suspend(spare: Uint8Array[]): Suspended {
    const pages: Uint8Array[] = [];
    for (let at = this.#stackTop; at < this.bytes; at += PAGE_BYTES) {
      const page = spare.pop() ?? new Uint8Array(PAGE_BYTES);
      page.set(new Uint8Array(this.#c.memory.buffer, at, PAGE_BYTES));
      pages.push(page);
    }
    return { outside: this.#outside, fuel: this.fuel, pages };
  }

  /** Goes on with a script that this instance suspended. */
  resume({ outside, fuel, pages }: Suspended): void {
    this.reset(outside);
    const memory = new Uint8Array(this.#c.memory.buffer, this.#stackTop);
    for (const [index, page] of pages.entries()) memory.set(page, index * PAGE_BYTES);
    this.#c.pages.value = this.#stackTop / PAGE_BYTES + pages.length;
    this.fuel = fuel;
  }

  evaluate(code: string, file: string, flags = 0): Value {
    return this.#withText(file, (name) =>
      this.#withText(code, (text, length) =>
        this.#checked(this.#c.JS_Eval(this.#context, text, length, name, flags)),
      ),
    );
  }

  checkSyntax(code: string, file: string): void {
    this.#c.JS_FreeValue(this.#context, this.evaluate(code, file, COMPILE_ONLY | MAY_AWAIT));
  }

  isValid(code: string): boolean {
    try {
      this.checkSyntax(code, "check");
      return true;
    } catch (error) {
      if (error instanceof GuestError && error.message.startsWith("SyntaxError")) return false;
      throw error;
    }
  }

  parse(json: string): Value {
    return this.#withText("json", (name) =>
      this.#withText(json, (text, length) =>
        this.#checked(this.#c.JS_ParseJSON(this.#context, text, length, name)),
      ),
    );
  }

  /** Calls one of the guest's functions, and frees the values. */
  call(name: string, ...values: Value[]): void {
    this.#apply(this.#member(this.#guest, name), values);
    for (const value of values) this.#c.JS_FreeValue(this.#context, value);
  }

  runJobs(): void {
    while (this.#c.qjs_is_job_pending()) if (this.#c.qjs_execute_pending_job() < 0) throw this.#exception();
  }

  /** No more than the start of a long string. */
  textOf(value: Value): string {
    return this.#read(value, (bytes) => Math.min(bytes, SHORT_TEXT_BYTES));
  }

  /** `check` may refuse its size, before it is copied out. */
  wholeTextOf(value: Value, check: (bytes: number) => void): string {
    return this.#read(value, (bytes) => {
      check(bytes);
      return bytes;
    });
  }

  /** Where the guest is, or was at its last call. A trap leaves its stack as it was, so this works after one too. */
  trace(): string {
    const error = this.#c.JS_NewError(this.#context);
    const stack = this.#member(error, "stack");
    const text = this.textOf(stack);
    for (const value of [stack, error]) this.#c.JS_FreeValue(this.#context, value);
    return text;
  }

  /** After a trap, allows enough for `trace`. */
  allowTrace(): void {
    this.fuel = 1_000_000;
    this.#c.pages.value = Math.min(this.bytes, this.heldBytes) / PAGE_BYTES;
    this.#c.max_pages.value = this.#c.pages.value + 2;
  }

  #imports(): object {
    const refuse = () => NOT_SUPPORTED;
    return {
      env: {
        host_get_timezone_offset: () => 0,
        host_module_normalize: () => 0,
        host_module_load: () => 0,
        host_interrupt: () => 0,
        host_promise_rejection: (promise: number, reason: number, isHandled: number) => {
          const values = [this.#valueAt(promise), this.#valueAt(reason)];
          this.#apply(this.#member(this.#guest, isHandled ? "handled" : "rejected"), values);
          for (const handle of [promise, reason]) this.#c.qjs_free_value(handle);
        },
        host_call: (_name: number, _length: number, _self: number, count: number, handles: number) => {
          const at = (index: number) => this.#valueAt(this.#view().getUint32(handles + index * 4, true));
          this.#outside.receive(Array.from({ length: count }, (_, index) => at(index)));
          return this.#c.qjs_get_undefined();
        },
      },
      wasi_snapshot_preview1: {
        clock_time_get: (_clock: number, _precision: bigint, result: number) => {
          this.#view().setBigUint64(result, BigInt(this.#outside.now) * 1_000_000n, true);
          return 0;
        },
        random_get: () => 0,
        fd_close: refuse,
        fd_fdstat_get: refuse,
        fd_seek: refuse,
        fd_write: refuse,
      },
    };
  }

  #view(): DataView {
    return new DataView(this.#c.memory.buffer);
  }

  #valueAt(address: number): Value {
    return this.#view().getBigInt64(address, true);
  }

  #allocate(bytes: number): number {
    const address = this.#c.malloc(bytes);
    if (address === 0) throw new GuestError("InternalError: out of memory", "");
    return address;
  }

  #withText<Result>(text: string, use: (address: number, length: number) => Result): Result {
    const length = Buffer.byteLength(text);
    const address = this.#allocate(length + 1);
    const bytes = Buffer.from(this.#c.memory.buffer, address, length + 1);
    bytes.write(text);
    bytes[length] = 0;
    const result = use(address, length);
    this.#c.free(address);
    return result;
  }

  #read(value: Value, bytesToRead: (bytes: number) => number): string {
    const lengthAt = this.#allocate(4);
    const text = this.#c.JS_ToCStringLen2(this.#context, lengthAt, value, 0);
    const length = text === 0 ? 0 : bytesToRead(this.#view().getUint32(lengthAt, true));
    const result = Buffer.from(this.#c.memory.buffer, text, length).toString();
    this.#c.JS_FreeCString(this.#context, text);
    this.#c.free(lengthAt);
    return result;
  }

  #member(object: Value, name: string): Value {
    return this.#withText(name, (text) => this.#c.JS_GetPropertyStr(this.#context, object, text));
  }

  #apply(callee: Value, values: Value[]): Value {
    const list = this.#allocate(values.length * 8 + 8);
    for (const [index, value] of values.entries()) this.#view().setBigInt64(list + index * 8, value, true);
    const result = this.#c.JS_Call(this.#context, callee, this.#undefined, values.length, list);
    this.#c.free(list);
    return this.#checked(result);
  }

  #checked(value: Value): Value {
    if (value >> 32n === EXCEPTION_TAG) throw this.#exception();
    return value;
  }

  #exception(): GuestError {
    const error = this.#c.JS_GetException(this.#context);
    return new GuestError(this.textOf(error), this.textOf(this.#member(error, "stack")));
  }
}
