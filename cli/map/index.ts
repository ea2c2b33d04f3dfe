import fs from "node:fs";
import path from "node:path";
import { map, readRows, type MapOptions, type Rows } from "../../lib/bulk";
import { openInputs } from "../../lib/bulk/inputs";
import { BulkMethod } from "../../lib/bulk/method";
import { dollars, noProgress, showProgress } from "../../lib/bulk/progress";
import { messageOf } from "../../lib/errors";
import { replaceFile } from "../../lib/replace-file";
import { resultType } from "../../lib/schema";
import { asJson } from "../../lib/schema/json";
import { shapeOf } from "../../lib/schema/codec/shape";
import { fileStore } from "../../lib/store";
import { loadEnvFile } from "../env";
import { existingFile } from "../load";
import { estimate } from "./estimate";
import { formatOf, OUTPUT_NAME } from "./output";
import { targetOf } from "./target";

interface Flags {
  output?: string;
  model?: string;
  concurrency?: string;
  maxCost?: string;
  batch?: boolean;
  estimate?: boolean;
  restart?: boolean;
  retryFailed?: boolean;
}

function positive(flag: string, text: string | undefined): number | undefined {
  if (text !== undefined && !(Number(text) > 0))
    throw new Error(`${flag} must be a number above 0, and not "${text}".`);
  return text === undefined ? undefined : Number(text);
}

function checkOutput(output: string | undefined, input: string): string {
  if (!output || !OUTPUT_NAME.test(output))
    throw new Error("name the output file with -o, ending in .csv, .tsv or .jsonl.");
  if (fs.existsSync(output) && existingFile(output) === input)
    throw new Error("-o names the input file. Name another.");
  return output;
}

/** Reads the whole file, so that a fault on its last line shows before anything is paid for. */
async function survey(rows: Rows): Promise<{ columns: string[]; total: number }> {
  const columns = new Set<string>();
  let total = 0;
  for await (const row of rows) {
    for (const column in row) columns.add(column);
    total++;
  }
  if (total === 0) throw new Error(`${rows.file} has no rows.`);
  return { columns: [...columns], total };
}

/** Calls a method for each row of a file, and writes the rows again with their results. */
export async function mapCommand(file: string, name: string, input: string, flags: Flags): Promise<void> {
  const realInput = existingFile(input);
  const output = flags.estimate ? "" : checkOutput(flags.output, realInput);
  const { model, batch, restart, retryFailed } = flags;
  const limits = {
    concurrency: positive("--concurrency", flags.concurrency),
    maxCost: positive("--max-cost", flags.maxCost),
  };
  loadEnvFile();
  const target = await targetOf(file, name);
  const method = new BulkMethod(target.instance, target.method, {});
  const rows = (await openInputs(readRows(input), method, false)).rows as Rows;
  const { columns, total } = await survey(rows);
  method.reader.checkColumns(columns);
  const result = shapeOf(resultType(method.member.signature));
  const options: MapOptions = { model, batch, restart, retryFailed, ...limits };
  if (flags.estimate)
    return console.log(await estimate(target.instance, target.method, rows, result, options));

  const progress = { ...noProgress(), total };
  const results = map(target.instance as never, target.method as never, rows, {
    ...options,
    store: fileStore(`${output}.progress`),
    id: "map",
    progress: (latest) => Object.assign(progress, latest, { total }),
  });
  const format = formatOf(output, columns, result.rest ? [] : [...result.properties.keys()]);
  const again = rows.read(format.numberMark);
  let firstFailure: string | undefined;
  // The output appears only when it is whole, so a job that stops leaves an earlier one as it was.
  const draft = path.join(`${output}.progress`, "output");
  const hideProgress = showProgress(method.name, progress);
  try {
    for await (const { index, value, error } of results) {
      const row = (await again.next()).value as Record<string, unknown>;
      // Not before the first result, which shows that no other process has this job.
      if (index === 0) fs.writeFileSync(draft, format.head);
      if (error) firstFailure ??= `row ${index + 1}: ${messageOf(error)}`;
      fs.appendFileSync(
        draft,
        format.line(error ? { row, error: messageOf(error) } : { row, result: asJson(value ?? null) }),
      );
      if (index === total - 1) {
        await replaceFile(output, fs.createReadStream(draft));
        fs.rmSync(draft);
      }
    }
  } catch (error) {
    const saved = progress.done - progress.failed;
    throw new Error(
      `${messageOf(error)}${saved > 0 ? `\n${saved} of ${total} rows are saved. Run the command again to carry on.` : ""}`,
      { cause: error },
    );
  } finally {
    hideProgress();
  }

  const { failed, restored, usage } = progress;
  const spent = `${usage.totalTokens} tokens${usage.cost === undefined ? "" : `, ${dollars(usage.cost)}`}`;
  console.error(
    `Wrote ${total} rows to ${output}${restored > 0 ? `, ${restored} of them from an earlier start` : ""}. Spent ${spent}.`,
  );
  if (failed === 0) return;
  console.error(
    `${failed} failed, and have an error in place of a result. To try them again, add --retry-failed. The first is ${firstFailure}`,
  );
  process.exitCode = 1;
}
