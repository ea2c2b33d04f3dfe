import { memo } from "../../memo";
import type { ModelRequest } from "../../models/model";
import type { ApiName, Target } from "./api";
import type { Failure } from "./failure";
import { isPerSchema, knownQuirks, quirksBehind, type Quirk } from "./quirks";

const MAX_SCHEMAS = 500;
/** A compatible server that has turned down this many schemas, and accepted none, is taken to accept none. */
const SCHEMAS_TO_GIVE_UP = 2;

const textOf = memo((schema: object) => JSON.stringify(schema));
/** By content, since a call with `returns` has a new schema object each time. */
const schemaKey = (request: ModelRequest): string => textOf(request.result ?? request.tools);

interface Deployment {
  api: ApiName;
  /** The user chose the API, so a rejection does not change it. */
  apiIsFixed: boolean;
  baseURL: string;
  model: string;
  official: boolean;
}

/** What we know, and have learned, of how to write requests for one model on one server. */
export class Targets {
  /** Equal targets are one object, because converted messages are remembered for each target. */
  readonly #made = new Map<string, Target>();
  readonly #bySchema = new Map<string, Quirk[]>();
  #general: Target;
  #acceptsSchemas = false;

  constructor(private readonly deployment: Deployment) {
    this.#general = this.#with(knownQuirks(`${deployment.api} ${deployment.baseURL} ${deployment.model}`));
  }

  for(request: ModelRequest): Target {
    const learned = this.#bySchema.size > 0 && this.#bySchema.get(schemaKey(request));
    return learned ? this.#with([...this.#general.quirks, ...learned]) : this.#general;
  }

  /** The target for another try, if a quirk explains why the server turned this body down. */
  after(failure: Failure, body: string, { api, quirks }: Target): Target | undefined {
    const canSwitch = api === "openai-chat" && !this.deployment.apiIsFixed;
    const found = quirksBehind(failure, body).find(
      (quirk) => !quirks.has(quirk) && (canSwitch || quirk !== "use-responses"),
    );
    return found && this.#with([...quirks, found]);
  }

  /** Keeps a target's quirks for later requests. Only a success shows that they were the cause. */
  remember(request: ModelRequest, target: Target): void {
    if (target === this.#general) {
      if (request.result && request.tools.length === 0) this.#acceptsSchemas = true;
      return;
    }
    const quirks = [...target.quirks];
    const ofSchema = quirks.filter((quirk) => isPerSchema(quirk) && !this.#general.quirks.has(quirk));
    if (ofSchema.length > 0) this.#bySchema.set(schemaKey(request), ofSchema);
    if (this.#bySchema.size > MAX_SCHEMAS) this.#bySchema.delete(this.#bySchema.keys().next().value!);
    const giveUp =
      this.#bySchema.size >= SCHEMAS_TO_GIVE_UP &&
      !this.#acceptsSchemas &&
      !target.quirks.has("schema-with-tools");
    const general = giveUp ? quirks : quirks.filter((quirk) => !isPerSchema(quirk));
    this.#general = this.#with([...this.#general.quirks, ...general]);
  }

  #with(names: Quirk[]): Target {
    const quirks = new Set(names.sort());
    const key = [...quirks].join();
    let target = this.#made.get(key);
    if (!target) {
      const { baseURL, model, official } = this.deployment;
      const api = quirks.has("use-responses") ? "openai-responses" : this.deployment.api;
      target = { api, model, owner: `${api} ${baseURL} ${model}`, official, quirks };
      this.#made.set(key, target);
    }
    return target;
  }
}
