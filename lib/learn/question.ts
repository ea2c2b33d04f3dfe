import type { MiddlewareRequest as Request, Options, RunContext } from "../index";
import { configured, hasOwnKey, isPlainData, memo, objectId, sha256 } from "../internal";

export type LearnRun = RunContext<Pick<Options, "chat" | "context" | "store">>;

/** All that a call asks, but for its arguments. Calls share what is learned only if they ask the same. */
export interface Question {
  /** For this process. It may hold a key. */
  key: string;
  /** The same for any process, or undefined if part of the question cannot be recognised after a restart. */
  lastingKey: string | undefined;
}

const contentId = memo((object: object) => sha256(JSON.stringify(object)));

export function questionOf(request: Request, run: LearnRun): Question {
  const { model, system, result, temperature, reasoning, providerOptions } = request;
  const { context, store } = run.options;
  let lasts = model.identity !== undefined || !hasOwnKey(model);
  const unique = (object: object): string => ((lasts = false), objectId(object));

  // A source such as `nearest` picks other examples for each call, so the source counts and its picks do not.
  const source = typeof context === "object" && "select" in context ? context : undefined;
  const earlier = request.messages
    .slice(0, -1)
    .filter((each) => !source || !run.liveState.messages.includes(each));
  const examples = source && ("toJSON" in source ? contentId(source) : unique(source));

  // The model never sees `inject`, but it is how tenants that share a key and instructions are told apart.
  const inject = configured().some((layer) => layer.inject === run.inject) ? undefined : run.inject;
  let tenant: string | undefined;
  try {
    tenant = JSON.stringify(inject, (_, value: unknown) => {
      if (typeof value === "bigint") return `${value}n`;
      return Object(value) === value && !isPlainData(value as object) ? unique(value as object) : value;
    });
  } catch {
    // It refers to itself.
    tenant = unique(inject as object);
  }

  const asked = [run.method, system, earlier, examples, result, temperature, reasoning, providerOptions];
  const shared = JSON.stringify([asked, model.id, model.endpoint, model.identity?.(), tenant]);
  return {
    key: [shared, model.identity ? "" : objectId(model), store && objectId(store)].join(),
    lastingKey: lasts ? shared : undefined,
  };
}
