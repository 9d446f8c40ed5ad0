// What a validator on yaml, ajv and canonicalize does: parse, schema, digest and references. benchmark.py runs it.
// node benchmark_validate.mjs REGISTRY SCHEMAS

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Ajv from "ajv/dist/2020.js";
import canonicalize from "canonicalize";
import { parse } from "yaml";

const [registry, schemas] = process.argv.slice(2);
const ajv = new Ajv({ strict: false });
for (const name of readdirSync(schemas)) ajv.addSchema(JSON.parse(readFileSync(join(schemas, name), "utf8")), name);

const known = new Set();
const cited = [];
for (const path of readdirSync(registry, { recursive: true })) {
  if (!/-[0-9a-f]{12}(\/operation)?\.yaml$/.test(path)) continue;
  const manifest = parse(readFileSync(join(registry, path), "utf8"));
  const { apiVersion, kind, spec } = manifest;
  if (!ajv.validate(`${kind.replace(/(?<=.)[A-Z]/g, "-$&").toLowerCase()}.schema.json`, manifest)) throw new Error(path);
  const hex = createHash("sha256").update(canonicalize({ apiVersion, kind, spec })).digest("hex");
  if (!path.includes(hex.slice(0, 12))) throw new Error(path);
  known.add(`sha256:${hex}`);
  cited.push(...Object.entries(spec).filter(([key]) => key.endsWith("Digest")).map(([, digest]) => digest));
}
if (!cited.length || cited.some((digest) => !known.has(digest))) throw new Error("a reference is found nowhere");
