import type { Merged } from "../options/options";
import type { Setup } from "../run/context";
import type { Middleware } from "../run/middleware";
import { admission } from "./admission";
import { approval } from "./approval/approval";
import { cache } from "./cache/cache";
import { chatTurns } from "./chat/turns";
import { compaction } from "./compact";
import { pricing } from "./cost";
import { decline } from "./decline";
import { discarding } from "./discard";
import { handoff } from "./handoff";
import { holdReasoning } from "./hold-reasoning";
import { furtherRequestLimits, limits } from "./limits";
import { persistence } from "./persistence";
import { reporting } from "./reporting";
import { secrets } from "./secrets";
import { streaming } from "./streaming";
import { toolOutput } from "./tool-output";
import { toolLimit, toolSearch } from "./tool-search";

export type Link = Setup["chain"][number];

/** All the middleware of one run, outermost first. `claims` is true of a run that `resume` carries on. */
export function chainFor(
  options: Merged,
  users: readonly Link[],
  run: { outermost: boolean; claims: boolean; hooksTools: boolean },
): Link[] {
  const chain: Link[] = [];
  const add = (middleware: Middleware<never>): number => chain.push({ middleware: middleware as Middleware });

  add(streaming);
  add(discarding);
  for (const { middleware } of users) if (middleware.outermost) add(middleware);
  add(secrets);
  add(handoff);
  add(limits);
  if (options.chat) add(chatTurns);
  // Inside the chat, so that a resumption which joins another still adds the turn.
  if (run.outermost && (run.claims || options.store !== undefined)) add(persistence);
  if (options.canDecline) add(decline);
  add(compaction);
  if (options.toolSearch !== false) add(toolSearch);

  for (const link of users) if (!link.middleware.outermost && !link.middleware.innermost) chain.push(link);
  for (const link of users) if (!link.middleware.outermost && link.middleware.innermost) chain.push(link);

  if (options.toolSearch !== false && users.length > 0) add(toolLimit);
  add(approval);
  if (run.hooksTools) add(toolOutput);
  add(furtherRequestLimits);
  add(reporting);
  add(holdReasoning);
  add(pricing);
  if (options.cache) add(cache);
  add(admission);
  return chain;
}
