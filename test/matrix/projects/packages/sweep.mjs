// Analyses a method for every type of each package, and prints what came of each family of types as JSON.
import fs from "node:fs";
import { createRequire } from "node:module";

const { analyseAll } = createRequire(import.meta.url)("./node_modules/llmethod/dist/transformer/analyser");

const namesIn = (file, pattern) =>
  [...fs.readFileSync(file, "utf8").matchAll(pattern)].map(([, name]) => name);

function stripeTypes(pattern) {
  const folder = "node_modules/stripe/esm/resources";
  const files = fs.readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".d.ts"));
  return files.flatMap((file) =>
    namesIn(`${folder}/${file}`, pattern).map(
      (name) => `import("../${folder}/${file.replace(".d.ts", ".js")}").${name}`,
    ),
  );
}

/** Most of Stripe's resources lead to most of the others, so a method for each would repeat the same work. */
function inGroups(types, size = 20) {
  const properties = types.map((type, n) => `p${n}: ${type}`);
  return Array.from(
    { length: Math.ceil(types.length / size) },
    (_, n) => `{ ${properties.slice(n * size, (n + 1) * size)} }`,
  );
}

const taking = (type) => `(input: ${type}): void {}`;
const giving = (type) => `(): ${type} { throw new Error(); }`;

const routes = namesIn(
  "node_modules/@octokit/types/dist-types/generated/Endpoints.d.ts",
  /^ {4}("[A-Z]+ [^"]+"):/gm,
);
const endpoint = (route) => `import("@octokit/types").Endpoints[${route}]`;
const resources = stripeTypes(/^export interface (\w+)(?<!Params) \{/gm);
const fhir = namesIn("node_modules/@types/fhir/index.d.ts", /interface (\w+) extends DomainResource/g);
const geojson = [
  "GeoJSON",
  "Geometry",
  "GeometryCollection",
  "Feature",
  "FeatureCollection",
  "Polygon",
  "BBox",
];

const families = {
  fhir: fhir.map((name) => taking(`Omit<fhir.${name}, "contained">`)),
  stripeResources: inGroups(resources).map(giving),
  stripeParameters: stripeTypes(/^export interface (\w+Params) /gm).map(taking),
  octokitParameters: routes.map((route) => taking(`${endpoint(route)}["parameters"]`)),
  octokitResponses: inGroups(routes.map((route) => `${endpoint(route)}["response"]["data"]`)).map(giving),
  wholePatient: [taking("fhir.Patient")],
  geojson: geojson.map((name) => taking(`import("geojson").${name}`)),
};

const hasDefault = (value) =>
  Object(value) === value &&
  Object.entries(value).some(([key, part]) =>
    key === "properties" ? Object.values(part).some(hasDefault) : key === "default" || hasDefault(part),
  );

const cases = Object.entries(families).flatMap(([family, methods]) =>
  methods.map((method, n) => ({
    family,
    file: `src/${family}${n}.ts`,
    text: `import { tool } from "llmethod";\nclass Sweep { @tool() method${method} }`,
  })),
);
const outcomes = {};
analyseAll(cases, "tsconfig.json").forEach(({ methods, problems }, index) => {
  const { family, text } = cases[index];
  const outcome = (outcomes[family] ??= { compiled: 0, withDefaults: 0, errors: [] });
  outcome.compiled += methods.length;
  outcome.withDefaults += methods.filter(({ signature }) => hasDefault(signature)).length;
  outcome.errors.push(...problems.map(({ message }) => `${message} In: ${text.slice(60, 200)}`));
});
console.log(JSON.stringify(outcomes));
