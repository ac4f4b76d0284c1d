// Prints the type of the options, from the core's own table.

import { readFileSync } from "node:fs";

const [glue, wasm] = process.argv.slice(2);
const core = await import(glue);
core.initSync({ module: readFileSync(wasm) });

const TYPES = { "": "boolean", N: "number | bigint", BYTES: "number | string", NUMBER: "number", TEXT: "string" };
const described = core.describeOptions();
console.log("/** The options of wds, under the names that they have in every language. */\nexport interface Options {");
while (described.length > 0) {
  const [name, topic, form, help] = described.splice(0, 4);
  const type = TYPES[form] ?? `"${form.replaceAll("|", '" | "')}"`;
  if (!["Decoding", "Writing", "Access"].includes(topic))
    console.log(`  /** ${help} */\n  ${name}?: ${type} | undefined;`);
}
console.log("}");
