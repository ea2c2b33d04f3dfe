import { LlmethodError, withOptions, type Issue, type Options } from "llmethod";
import { scripted, type Scripted } from "llmethod/testing";

/** A view of `instance` whose model gives these replies, and which asks for no repair unless told to. */
export function replying<T extends object>(instance: T, ...replies: Scripted[]): T {
  return withOptions(instance, { model: scripted(replies), maxRepairs: 0 });
}

export function watched<T extends object>(instance: T, replies: Scripted[], options: Options = {}) {
  const model = scripted(replies);
  return { view: withOptions(instance, { model, ...options }), requests: model.requests };
}

/** The issues of a call that must fail as invalid output. */
export async function issuesOf(call: PromiseLike<unknown>): Promise<Issue[]> {
  const outcome = await call.then(
    (value) => ({ accepted: value }),
    (error: unknown) => error,
  );
  expect(outcome).toMatchObject({ code: "invalid_output" });
  return (outcome as LlmethodError).issues!;
}

export async function pathsOf(call: PromiseLike<unknown>): Promise<string[]> {
  return (await issuesOf(call)).map(({ path }) => path);
}
