// Prints the issues that 3d-tiles-validator finds in each tileset and its contents.
import validator from "3d-tiles-validator";

const found = [];
for (const path of process.argv.slice(2)) {
  const result = await validator.Validators.validateTilesetFile(path);
  found.push(JSON.parse(result.serialize()).issues ?? []);
}
console.log(JSON.stringify(found));
