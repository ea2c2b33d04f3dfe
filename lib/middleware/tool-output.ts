import { digest } from "../hash";
import type { Middleware, OpenCall } from "../run/middleware";
import { copyJson } from "../schema/json";
import { restoreOrders } from "../schema/key-order";

const executed = new WeakSet<OpenCall>();

/** The tool had finished before the run was resumed, so the same call gets that result and does not run it. */
export function replays(call: OpenCall): boolean {
  return call.record.output !== undefined && !executed.has(call);
}

/** Saves what a tool gave before the user's `tool` hooks see it. One may yet fail, and the tool must not run again for that. */
export const toolOutput: Middleware = {
  async tool(call, next, run) {
    const open = run.call(call.id);
    const { record } = open;
    const { tool, args } = await open.check(call);
    // Running it again does no harm, so a result that a hook is about to redact need not be stored.
    if (tool.parts.readOnly && !record.needsApproval) return next(call);
    const mark = digest(JSON.stringify([tool.name, args]));
    const earlier = replays(open) ? record.output : undefined;
    executed.add(open);
    if (earlier?.call === mark) {
      open.result = earlier.value;
      restoreOrders(open.result?.json, open.result?.order);
      return open.result?.json;
    }
    delete record.output;
    const json = await next(call);
    record.output = copyJson({ call: mark, value: json === undefined ? undefined : open.result });
    await run.save();
    return json;
  },
};
