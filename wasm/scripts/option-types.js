// Prints the type of the options, from the core's own table.

import { readFileSync } from "node:fs";

const [glue, wasm] = process.argv.slice(2);
const core = await import(glue);
core.initSync({ module: readFileSync(wasm) });

const TYPES = { "": "boolean", N: "number | bigint", BYTES: "number | string", NUMBER: "number", TEXT: "string" };
// The wasm file leaves the descriptions out.
const table = readFileSync(new URL("../../core/src/options/mod.rs", import.meta.url), "utf8");
const described = core.describeOptions();
console.log("/** The options of wds, under the names that they have in every language. */\nexport interface Options {");
while (described.length > 0) {
  const [name, topic, form] = described.splice(0, 3);
  const help = new RegExp(`((?: */// .*\\n)+) *${name}: .* as `)
    .exec(table)[1]
    .replace(/\s*\/\/\/ /g, " ")
    .trim();
  const type = TYPES[form] ?? `"${form.replaceAll("|", '" | "')}"`;
  if (!["Decoding", "Writing", "Access"].includes(topic))
    console.log(`  /** ${help} */\n  ${name}?: ${type} | undefined;`);
}
console.log("}");
