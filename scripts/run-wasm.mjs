// Runs a wasm32 test program that imports nothing. A failed assertion traps, and so fails this.
import { readFileSync } from "node:fs";

const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
process.exit(instance.exports.main(0, 0));
