// What a run asks of a person, and what its state keeps of the answers. It has only types.
import type { Encoded, Json, JsonObject, Schema } from "./schema/types";

/** A call that waits for approval. `args` are those that will run, by name. */
export interface ConfirmRequest {
  id: string;
  name: string;
  args: JsonObject;
  /** What else a person must see to judge the call, such as the command of a script's tool. */
  detail?: string;
  /** The call was approved before and had begun, so it may have had its effect already. */
  mayHaveRun?: true;
}

/** A value that a person must supply. */
export interface Question {
  id: string;
  message: string;
  schema: Schema;
  sensitive: boolean;
}

export type Pending = ({ type: "confirm" } & ConfirmRequest) | ({ type: "prompt" } & Question);

export interface Decision {
  accept: boolean;
  message?: string;
  args?: Json;
  result?: Encoded;
}

/** The part of a call's record that belongs to approval and to questions. */
export interface HumanRecord {
  /** The call needs approval, whatever its predicate may say by the time of a resume. */
  needsApproval?: true;
  /** A digest of the call as the person was shown it. */
  asked?: string;
  /** How many earlier approvals of this call were used up or outdated. */
  round?: number;
  decision?: Decision;
  /** An approved execution has begun. */
  begun?: true;
  /** An earlier execution had begun, and its end is unknown. */
  mayHaveRun?: true;
  answer?: Encoded;
}
