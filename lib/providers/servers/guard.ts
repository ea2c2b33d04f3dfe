// Some servers answer a request of which the model saw only a part, and report no error. A guard uses such a
// server's own API to find that out.
import type { ModelRequest } from "../../models/model";
import type { Answer, Target } from "../http/api";
import type { Serialised } from "../http/serialise";

export interface Guard {
  /** The model's context window, once the server has told it. */
  readonly window?: number;
  /** Throws a `Failure` if the server would drop a part of this request. */
  checkRequest(request: ModelRequest, target: Target, body: Serialised): Promise<void>;
  /** Throws a `Failure`, or corrects `finish`, if the token counts show that something was lost. */
  checkAnswer(answer: Answer, request: ModelRequest, target: Target): Promise<void>;
}

/** Calls the server's own API, with POST if there is a body. It rejects with a `Failure`. */
export type AskServer = <T>(path: string, request: Pick<ModelRequest, "signal">, body?: object) => Promise<T>;
