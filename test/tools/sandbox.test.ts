import { defineTool, task, ToolError } from "llmethod";
import { sandbox } from "llmethod/tools";
import { calling } from "./calling";

const save = defineTool({
  name: "save",
  run() {
    throw new ToolError("The disk is full.");
  },
});

async function told(code: string) {
  const model = calling(["javascript", { code }]);
  const { result } = await task<string[]>("Compute.", { model, tools: [sandbox({ tools: [save] })] });
  return result![0];
}

test.each([
  "async function main() { await 0; tools.save() }\nmain()\nconsole.log('done')",
  "[1].forEach(async (x) => tools.save()); return 'done'",
  "class A { static async ['go']() { tools.save() } }; A.go().then(() => 1); 'done'",
  "new Promise(() => tools.save()); 'done'",
  "({ async go() { super.toString(); tools.save() } }).go().finally(() => {}); 'done'",
  "Promise.all([1, 2].map(async () => tools.save())); 'done'",
])("the model hears of an error that nothing awaits: %s", async (code) => {
  expect(await told(code)).toMatch(/nothing awaited failed.*The disk is full/);
});

test("but not of one that is handled, however late, and async functions mean what they did", async () => {
  const code = `
    const early = fail(); await 0; await 0
    async function fail() { tools.save() }
    class Base { name() { return "base" } }
    class Sub extends Base {
      n = 2
      async name() { return super.name() }
      async twice(x = 4) { var x; return [this.n * x, arguments.length] }
      async *each() { yield 1 }
    }
    const curried = async (a) => async (b) => ({ sum: a + b })
    const object = { async async() { return 1 }, plain: async function () { return this.async() } }
    const heard = []
    const idle = async () => {}
    (async () => { await new (class extends Promise {})((_, no) => no()).catch(idle) })()
    try { await early } catch { heard.push("await") }
    await fail().catch(() => heard.push("catch"))
    await Promise.all([fail(), fail()]).finally(() => {}).catch(() => heard.push("all"))
    await Promise.allSettled([fail(), Promise.reject(1)])
    for await (const one of new Sub().each()) heard.push(one);
    [heard, await new Sub().name(), await new Sub().twice(), await (await curried(1))(2), await object.plain(), early instanceof Promise]`;
  expect(JSON.parse(await told(code))).toEqual([
    ["await", "catch", "all", 1],
    "base",
    [8, 0],
    { sum: 3 },
    1,
    true,
  ]);
});

test.each([
  ["async function f(a, b, c = 1) { a }; [f.length, (async (a, ...b) => a).length]", "[2,1]"],
  ["async function f /* (sum) */ (a) // (one)\n{ return a }; await f(1)", "1"],
  ["class A { x = 1\n async ['m']() { return this.x } }; await new A().m()", "1"],
  ["await new (async function () {}).constructor('return await 3')()", "3"],
  ["(await Promise.all(Array.from({ length: 30000 }, async (_, i) => i))).length", "30000"],
])("watching for such errors leaves this as it is: %s", async (code, value) => {
  expect(await told(code)).toBe(value);
});
