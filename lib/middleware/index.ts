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
import { handoff } from "./handoff";
import { furtherRequestLimits, limits } from "./limits";
import { persistence } from "./persistence";
import { reporting } from "./reporting";
import { secrets } from "./secrets";
import { toolSearch } from "./tool-search";

type Chain = Setup["chain"];

const builtIn = (...list: (Middleware<never> | false | undefined)[]): Chain =>
  list.filter(Boolean).map((middleware) => ({ middleware: middleware as Middleware }));

/** All the middleware of one run, outermost first. `claims` is true of a run that `resume` carries on. */
export function chainFor(options: Merged, users: Chain, run: { outermost: boolean; claims: boolean }): Chain {
  return [
    ...builtIn(...users.map(({ middleware }) => middleware.outermost && middleware)),
    ...builtIn(
      secrets,
      handoff,
      limits,
      options.chat && chatTurns,
      // Inside the chat, so that a resumption which joins another still adds the turn.
      run.outermost && (run.claims || options.store !== undefined) && persistence,
      options.canDecline && decline,
      // Before compaction, which must measure only the tools that are sent.
      options.toolSearch !== false && toolSearch,
      compaction,
    ),
    ...users.filter(({ middleware }) => !middleware.outermost && !middleware.innermost),
    ...users.filter(({ middleware }) => !middleware.outermost && middleware.innermost),
    ...builtIn(
      approval,
      furtherRequestLimits,
      reporting,
      pricing,
      options.cache ? cache : undefined,
      admission,
    ),
  ];
}
