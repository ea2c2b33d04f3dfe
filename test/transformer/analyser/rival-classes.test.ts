import { analyseMembers } from "./source";

const refused = [
  "@llm() async $(): Promise<Cat | Dog> {}",
  "@llm() async $(): Promise<Cat[] | Dog[] | null> {}",
  "@llm() async $(): Promise<{ pets: ({ pet: Cat } | { pet: Dog })[] }> {}",
  "@llm() $(): AsyncIterable<Cat | Kitten> {}",
  "@llm() async $(): Promise<Sum | Product> {}",
  "@llm() async $(): Promise<Loose | Looser> {}",
  "@tool() $(pet: Cat | Dog): void {}",
];
const accepted = [
  "@llm() async $(pet: Cat | Dog): Promise<string> {}",
  "@tool() $(): Cat | Dog { return new Cat(); }",
  "@llm() async $(): Promise<Fish | Bird> {}",
  "@llm() async $(): Promise<{ cat: Cat } | { dog: Dog }> {}",
  '@llm() async $(): Promise<{ kind: "cat"; pet: Cat } | { kind: "dog"; pet: Dog }> {}',
  "@llm() async $(): Promise<[Cat, Dog]> {}",
];
const outcomeOf = analyseMembers(
  [...refused, ...accepted],
  `class Cat { /** Its name. */ name!: string; size!: "big" | "small" }
  class Dog { size!: "small" | "big"; name!: string; bark() {} }
  class Kitten extends Cat {}
  class Sum { terms!: (Sum | number)[] }
  class Product { terms!: (Product | number)[] }
  class Loose { kind = "loose" }
  class Looser { kind = "looser" }
  class Fish { readonly kind = "fish"; name!: string }
  class Bird { readonly kind = "bird"; name!: string }`,
);

test.each(refused)("classes with the same fields are a compile error in %s", (member) => {
  expect(outcomeOf(member)).toMatch(/classes \w+ and \w+, which have the same fields.*literal field/);
});

test.each(accepted)("classes that the model need not tell apart, or can, compile in %s", (member) => {
  expect(outcomeOf(member)).toHaveProperty("version");
});
