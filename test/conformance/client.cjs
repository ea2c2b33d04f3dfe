// The client that the conformance tool starts. It has a model call each tool of the server at the given URL.
const { task } = require("llmethod");
const { connect } = require("llmethod/mcp");
const { scripted } = require("llmethod/testing");

async function main() {
  const server = await connect(process.argv.at(-1));
  const calls = server.tools.map(({ name }) => ({
    name,
    args: name === "add_numbers" ? { a: 2, b: 3 } : {},
  }));
  if (calls.length > 0)
    await task("Call every tool.", { model: scripted([{ calls }, "Done."]), tools: [server] });
  await server.close();
}

void main();
