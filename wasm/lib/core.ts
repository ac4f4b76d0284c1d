// Loading the core, and passing options to it.

import instantiate from "./generated/core.js";
import type { Options } from "./generated/options.js";

export * as core from "./generated/core.js";

/** The last is a `WebAssembly.Module`, which only the DOM library can name. */
type Wasm = URL | string | Response | ArrayBuffer | ArrayBufferView | object;

let loading: Promise<unknown> | undefined;
let fetchWasm = async (url: URL): Promise<Wasm> => fetch(url);

/** For a platform on which `fetch` does not reach the package's own files. */
export function loadWasmWith(load: typeof fetchWasm): void {
  fetchWasm = load;
}

/**
 * Loads the core, once. `open` and `expand` do so by themselves: call this first only to say where
 * `wds.wasm` is, or before decoding bytes that came from elsewhere.
 */
export async function init(wasm?: Wasm): Promise<void> {
  loading ??= instantiate({ module_or_path: wasm ?? fetchWasm(new URL("wds.wasm", import.meta.url)) });
  try {
    await loading;
  } catch (error) {
    loading = undefined;
    throw error;
  }
}

/** Names and values in turn. Later options win. */
export function settings(...layers: Options[]): string[] {
  const entries = layers.flatMap((options) => Object.entries(options));
  return entries.flatMap(([name, value]) => (value === undefined ? [] : [name, String(value)]));
}
