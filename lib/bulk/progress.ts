import type { SingleBar } from "cli-progress";
import type { Usage } from "../index";
import { noUsage } from "../internal";

/** How far a bulk job has come. */
export interface MapProgress {
  /** Rows that have a value or an error, those of an earlier start included. */
  done: number;
  failed: number;
  /** The part of `done` that an earlier start had finished. */
  restored: number;
  /** Known for an array, a Set and `readRows`. */
  total?: number;
  /** What this start has spent. */
  usage: Usage;
}

export const noProgress = (): MapProgress => ({ done: 0, failed: 0, restored: 0, usage: noUsage() });

export function dollars(cost: number): string {
  return `$${cost >= 0.1 || cost === 0 ? cost.toFixed(2) : cost.toPrecision(2)}`;
}

function duration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Draws `progress` on stderr as it changes, until the function that it returns is called. */
export function showProgress(label: string, progress: MapProgress): () => void {
  const { SingleBar: Bar, Format } = require("cli-progress") as typeof import("cli-progress");
  const began = performance.now();
  const bar: SingleBar = new Bar({
    barsize: 20,
    fps: 4,
    noTTYOutput: true,
    notTTYSchedule: 10_000,
    linewrap: true,
    format(options) {
      const { done, failed, restored, total, usage } = progress;
      // Rows from the store take no time, so they would flatter the rate.
      const rate = ((done - restored) * 1000) / (performance.now() - began);
      const parts = [
        total ? `[${Format.BarFormat(done / total, options)}] ${done}/${total}` : `${done} done`,
        failed > 0 && `${failed} failed`,
        `${rate.toFixed(rate < 10 ? 1 : 0)}/s`,
        usage.cost === undefined ? `${usage.totalTokens} tokens` : dollars(usage.cost),
        total && rate > 0 && done < total && `${duration((total - done) / rate)} left`,
      ];
      return `${label} ${parts.filter(Boolean).join(", ")}`;
    },
  });
  bar.start(1, 0);
  return () => bar.stop();
}
