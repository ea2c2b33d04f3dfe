#!/usr/bin/env node
import { Command } from "commander";

// Each command's file loads only when that command runs, so that none pays for another's imports.

const { version } = require("../../package.json") as { version: string };

const program = new Command("llmethod")
  .description("Call a language model like a method.")
  .version(version)
  .enablePositionalOptions()
  .showHelpAfterError("Add --help for usage.")
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));

program
  .command("init")
  .description("set up the project in this folder")
  .option("--no-install", "change files, but leave installing ts-patch to you")
  .action((options) => require("./init").init(options));

program
  .command("run")
  .description("run a TypeScript file or a .gpt script")
  .argument("<file>")
  .argument("[args...]", "passed to the file")
  .passThroughOptions()
  .allowUnknownOption()
  .addHelpText("after", "\nFor the options of a script: llmethod run FILE.gpt --help")
  .action((file, args) => require("./run").run(file, args));

program
  .command("map")
  .description("call a method for each row of a file, and write the rows with their results")
  .argument("<file>", "a TypeScript file that exports the class, or an instance of it")
  .argument("<method>", "as Class.method")
  .argument("<rows>", "CSV, TSV, JSON or JSON Lines, with a column for each parameter")
  .option("-o, --output <path>", "a .csv, .tsv or .jsonl file")
  .option("--estimate", "print the tokens and the cost, and send nothing")
  .option("--model <name>", "the model to use")
  .option("--concurrency <rows>", "how many rows to work on at once")
  .option("--max-cost <dollars>", "stop when the job has cost this much")
  .option("--batch", "use the provider's batch API, at half price")
  .option("--retry-failed", "call again for the rows that failed")
  .option("--restart", "forget the saved progress")
  .action((file, method, rows, options) => require("./map").mapCommand(file, method, rows, options));

program
  .command("build")
  .description("type-check and compile the project, with declarations and source maps")
  .option("-p, --project <path>", "a tsconfig, or its folder")
  .action((options) => require("./build").build({ ...options, emit: true }));

program
  .command("check")
  .description("type-check the project")
  .option("-p, --project <path>", "a tsconfig, or its folder")
  .action((options) => require("./build").build({ ...options, emit: false }));

program
  .command("schema")
  .description("print what the model will see for each method, without running the file")
  .argument("<file>")
  .option("-p, --project <path>", "the tsconfig to read")
  .option("--json", "print JSON")
  .action((file, options) => require("./schema").schema(file, options));

program
  .command("models")
  .description("list the models on the server that the environment names")
  .argument("[vendor]", "openai or anthropic")
  .action((vendor) => require("./models").models(vendor));

program
  .command("fmt")
  .description("format .gpt scripts, keeping their comments")
  .argument("<files...>")
  .option("-w, --write", "change the files instead of printing them")
  .option("--check", "fail if a file is not formatted")
  .action((files, options) => require("./fmt").fmt(files, options));

program
  .command("mcp")
  .description("serve the @tool methods that a file exports to MCP clients, over stdio")
  .argument("<file>")
  .option("--port <port>", "serve Streamable HTTP on this loopback port instead")
  .action((file, options) => require("./mcp").mcp(file, options));

program
  .command("trace")
  .description("make an HTML page of saved events, a score report or a comparison")
  .argument("<file>")
  .argument("[later]", "a second score report, to compare with the first")
  .option("-o, --output <path>", "where to write it (default: beside the file, as .html)")
  .action((file, later, options) => require("./trace").trace(file, later, options));

// A command reports a failure by throwing, or by setting process.exitCode.
program.parseAsync().catch((error: unknown) => {
  console.error(`llmethod: ${require("../lib/errors").messageOf(error)}`);
  process.exitCode = 1;
});
