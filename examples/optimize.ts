// Finds the examples that help, and proves it.
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { llm } from "llmethod";
import { optimize, score, type Case } from "llmethod/evals";
import "./model";

// Names that no model could guess the meaning of.
type Team = "falcon" | "otter" | "badger";

class Helpdesk {
  /** Name the team that handles this ticket. */
  @llm({ temperature: 0 })
  async route(ticket: string): Promise<Team> {}
}

/** Tickets for each team in turn. */
function cases(...rows: [falcon: string, otter: string, badger: string][]): Case<[string], Team>[] {
  const teams: Team[] = ["falcon", "otter", "badger"];
  return rows.flatMap((row) => row.map((ticket, at) => ({ args: [ticket], expected: teams[at] })));
}

const known = cases(
  ["I was charged twice", "My password is not accepted", "The parcel never arrived"],
  ["Please send the invoice again", "I cannot log in", "My parcel arrived damaged"],
  ["Refund the card payment", "Reset my password", "Change the delivery address"],
  ["The invoice shows the wrong tax", "The log in code never comes", "The delivery is late"],
  ["Why was my card charged?", "My account is locked", "Where is my parcel?"],
  ["I am waiting for a refund", "Unlock my account", "The courier missed the delivery"],
);
const unseen = cases(
  ["The invoice is missing", "I forgot my password", "The parcel went to my neighbour"],
  ["You charged the wrong card", "I am locked out and cannot log in", "Can the delivery come on Friday?"],
);

async function main(): Promise<void> {
  const desk = new Helpdesk();
  const context = await optimize(desk, "route", known, {
    k: 4,
    maxCalls: 40,
    onTrial: ({ stage, name, report }) =>
      console.log(`${stage}, ${name}: ${report.passed} of ${report.total}`),
  });
  if (!context) return console.log("No examples beat zero-shot.");

  // Only cases that optimize never saw give an honest figure.
  console.log(`\nWithout examples  ${await score(desk, "route", unseen)}`);
  const report = await score(desk, "route", unseen, { context });
  console.log(`With them         ${report}`);

  const folder = mkdtempSync(join(tmpdir(), "llmethod-"));
  const [examples, saved] = [join(folder, "examples.json"), join(folder, "report.json")];
  writeFileSync(examples, JSON.stringify(context, null, 2));
  writeFileSync(saved, JSON.stringify(report));
  console.log(`\nFewShot.from loads ${examples}. For a page of the report, run: npx llmethod trace ${saved}`);
}

void main();
