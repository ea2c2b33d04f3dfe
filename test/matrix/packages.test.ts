// The types of real packages, at pinned versions.
import { cleanUp, install, node, prepare } from "./workbench";

let sweep: Record<string, { compiled: number; withDefaults: number; errors: string[] }>;
let run: Record<string, unknown>;

beforeAll(async () => {
  await prepare([]);
  await install("packages");
  const outputs = [
    node("packages", "sweep.mjs"),
    node("packages", "--import", "llmethod/register", "src/main.ts"),
  ];
  [sweep, run] = (await Promise.all(outputs)).map((output) => JSON.parse(output));
});

afterAll(cleanUp);

/** An upload's bytes are the only thing here that a model cannot supply. */
const upload = (property: string) =>
  expect.stringMatching(`JSON cannot carry.*leave out "${property}" with Omit`);

test.each([
  { family: "stripeResources", atLeast: 10, errors: [] },
  { family: "stripeParameters", atLeast: 290, errors: [upload("file")] },
  { family: "octokitParameters", atLeast: 1200, errors: [upload("data")] },
  { family: "octokitResponses", atLeast: 60, errors: [] },
  { family: "fhir", atLeast: 110, errors: [] },
  { family: "geojson", atLeast: 7, errors: [] },
])("the types of $family compile, and gain no default", ({ family, atLeast, errors }) => {
  expect(sweep[family]).toMatchObject({ errors, withDefaults: 0 });
  expect(sweep[family].compiled).toBeGreaterThanOrEqual(atLeast);
});

test("FHIR's Patient, which may contain any resource, is refused with the property to leave out", () => {
  expect(sweep.wholePatient.errors).toEqual([expect.stringMatching(/largest properties are contained \(/)]);
});

test("tools receive exactly what the model gave, as Octokit, Stripe, Drizzle and GeoJSON types", () => {
  expect(run.received).toEqual({
    edit: { owner: "ann", repo: "old", name: "new" },
    pay: { amount: 5, currency: "gbp" },
    add: { id: 1, name: "Ann", role: "admin", joined: 2020 },
    mark: [1, 2],
  });
});

test("a result may have a type inferred by Zod", () => {
  expect(run.ticket).toEqual({ title: "Done", tags: ["a"] });
});

test("Stripe's Decimal reaches the model as its digits", () => {
  expect(run.price).toBe('{"id":"price_1","unit_amount_decimal":"12.5"}');
});

test("the repeated parts of Stripe's PaymentIntentCreateParams are sent once", () => {
  expect(run.paySize).toBeLessThan(140_000);
});
