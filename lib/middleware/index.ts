import type { Merged } from "../options/options";
import type { Setup } from "../run/context";
import type { Middleware } from "../run/middleware";
import { admission } from "./admission";
import { approval } from "./approval/approval";
import { cache } from "./cache/cache";
import { noteEffects } from "./chat/note-effects";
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

/** One middleware in a run's chain. */
export type ChainEntry = Setup["chain"][number];

/** All the middleware of one run, outermost first. `claims` is true of a run that `resume` carries on. */
export function chainFor(
  options: Merged,
  userEntries: readonly ChainEntry[],
  run: { outermost: boolean; claims: boolean; hooksTools: boolean },
): ChainEntry[] {
  const chain: ChainEntry[] = [];
  const add = (middleware: Middleware<never>): number => chain.push({ middleware: middleware as Middleware });

  add(streaming);
  add(discarding);
  // Outside all of the user's hooks, so that it keeps only what they let through.
  if (options.chat) add(chatTurns);
  if (options.chat || !run.outermost) add(noteEffects);
  for (const { middleware } of userEntries) if (middleware.outermost) add(middleware);
  add(secrets);
  add(handoff);
  add(limits);
  // Inside the chat, so that a resumption which joins another still adds the turn.
  if (run.outermost && (run.claims || options.store !== undefined)) add(persistence);
  if (options.canDecline) add(decline);
  add(compaction);
  if (options.toolSearch !== false) add(toolSearch);

  for (const entry of userEntries)
    if (!entry.middleware.outermost && !entry.middleware.innermost) chain.push(entry);
  for (const entry of userEntries)
    if (!entry.middleware.outermost && entry.middleware.innermost) chain.push(entry);

  if (options.toolSearch !== false && userEntries.length > 0) add(toolLimit);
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
