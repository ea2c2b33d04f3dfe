import { describeContract, type CreateProvider, type ProviderName } from "./contract";

const PACKAGES: { name: ProviderName; specifier: string; factory: string }[] = [
  { name: "google", specifier: "@ai-sdk/google", factory: "createGoogleGenerativeAI" },
  { name: "bedrock", specifier: "@ai-sdk/amazon-bedrock", factory: "createAmazonBedrock" },
  { name: "mistral", specifier: "@ai-sdk/mistral", factory: "createMistral" },
];

describe.each(PACKAGES)("$specifier", ({ name, specifier, factory }) => {
  let create: CreateProvider;
  // Imported, because CI runs this again with the newest packages, which are ES modules only.
  beforeAll(async () => void (create = (await import(specifier))[factory]));
  describeContract(name, () => create);
});
