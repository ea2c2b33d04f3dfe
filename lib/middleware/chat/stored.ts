// A chat as it is stored. It has only types and constants.
import type { Call, Message, ToolMessage } from "../../models/model";
import type { Json, JsonObject } from "../../schema/types";

export const CHAT_VERSION = 1;

/** Ends the last message of a turn that has no answer. It is for the model, and is left out of a transcript. */
export const INTERRUPTED = "[This turn was interrupted before it was finished.]";

/** A call that may have changed something. */
export interface Effect {
  call: Call;
  result: ToolMessage;
}

export interface StoredTurn {
  /** The id of the run that made it. */
  id?: string;
  /** The call's own message, each round of tool calls, and the answer. Answers that were refused are left out. */
  messages: Message[];
  /**
   * Absent if the turn was completed. A `paused` one waits for a person, and becomes `interrupted` when the next
   * begins. An `intercepted` one was answered by middleware, and is never sent to a model.
   */
  status?: "paused" | "interrupted" | "intercepted";
  /** Its run had a `store` when it paused, so only that store knows what has become of it. */
  pausedInStore?: true;
  /** Absent if a call made it. An `import` begins with plain words, and a `rewind` holds only calls whose effects stand. */
  origin?: "import" | "rewind";
  /** Its answer had to pass a check or a hook. What the model said beside its calls has passed neither. */
  guarded?: true;
  /** The effects of the runs that were nested in it. A turn without an answer has them in `messages` instead. */
  nested?: Effect[];
  /** The tools that it called which change nothing. */
  readOnly?: string[];
  /** Names the prompt and the history that the turn's thinking data is bound to. */
  basis?: string;
  /** Sensitive answers in `messages` and the tools that gave them, to be kept out of the events of later turns. */
  secrets?: string[];
  secretTools?: string[];
  /** What middleware carries on to the next turn, by the middleware's name. */
  memory?: JsonObject;
}

export interface StoredChat {
  version: typeof CHAT_VERSION;
  maxChars?: number;
  turns: StoredTurn[];
  data?: Json;
}

/** What the turn that is under way has noted of one call, in case its process dies. */
export interface DraftEntry {
  /** Only in the turn's first entry. */
  turn?: { id: string; asked: Message };
  callId: string;
  /** Absent if the call did not run after all. */
  effect?: Effect;
}

/** One entry of a chat's log in a store. `keep` is how many turns remain, and applies first. */
export interface ChatChange {
  keep?: number;
  add?: StoredTurn[];
  put?: StoredTurn;
  remove?: string;
  /** Any other change discards the draft. */
  draft?: DraftEntry;
  data?: Json;
}

/** Part of the result of a call whose end is unknown. Stored chats are searched for it, so it must not be reworded. */
export const MAY_HAVE_RUN = "This call was interrupted, and may have had its effect.";
/** In the error of a tool that had called others before it failed. */
export const EFFECTS_STAND = "Their effects stand, so do not repeat them";
/** Stands for a result. What a nested run's tool gave is for that run's model alone, and a hand-off's result may yet be refused. */
export const HAS_RUN = "This call has run.";
