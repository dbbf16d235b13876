// Prints the Khronos validator's errors and warnings for each file, as JSON.
import { readFileSync } from "node:fs";
import validator from "gltf-validator";

const found = {};
for (const file of process.argv.slice(2)) {
  const report = await validator.validateBytes(new Uint8Array(readFileSync(file)));
  found[file] = report.issues.messages.filter((message) => message.severity <= 1);
}
console.log(JSON.stringify(found));
