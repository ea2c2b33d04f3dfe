import { llm, tool } from "llmethod";
import {
  ArrayMinSize,
  IsEmail,
  IsIn,
  IsInt,
  IsOptional,
  MaxLength,
  Min,
  Validate,
  ValidateNested,
  ValidatorConstraint,
} from "llmethod/validator";
import { issuesOf, pathsOf, replying, watched } from "./ask";

class Shop {
  placed: Order[] = [];

  @tool() place(order: Order): void {
    this.placed.push(order);
  }
  @llm() async order(): Promise<Order> {}
  @llm() async pet(): Promise<Cat | Dog> {}
  @llm() async dog(): Promise<Puppy | Dog> {}
  @llm() async work(): Promise<string> {}
}

const looked: string[] = [];

@ValidatorConstraint({ name: "inStock", async: true })
class InStock {
  async validate(sku: string): Promise<boolean> {
    looked.push(sku);
    return sku !== "gone";
  }
  defaultMessage(): string {
    return "that product is sold out";
  }
}

class Line {
  @Validate(InStock) sku!: string;
  @IsInt() @Min(1, { message: "order at least one" }) count!: number;
}

class Addressed {
  @IsEmail() email!: string;
}

class Order extends Addressed {
  @ArrayMinSize(1) @ValidateNested() lines!: Line[];
  gifts?: Record<string, Line>;
  @IsOptional() @IsIn(["post", "courier"]) by?: string | null;
  @MaxLength(3, { each: true }) codes: string[] = [];

  get count(): number {
    return this.lines.reduce((sum, line) => sum + line.count, 0);
  }
}

class Cat {
  name!: string;
  lives?: number;
}
class Dog {
  name!: string;
  breed?: string;
}

class Puppy extends Dog {
  weeks?: number;
}

const good = { email: "ann@example.com", lines: [{ sku: "tea", count: 2 }] };

test("the common rules are in the very first request", async () => {
  const { view, requests } = watched(new Shop(), [{ result: good }]);
  await view.order();
  expect(requests[0]!.result!.properties).toMatchObject({
    email: { format: "email" },
    lines: { minItems: 1, items: { $ref: "#/$defs/Line" } },
    by: { anyOf: [{ enum: ["post", "courier"] }, { type: "null" }] },
    codes: { items: { maxLength: 3 } },
  });
  expect(requests[0]!.result!.$defs!.Line.properties!.count).toMatchObject({ type: "integer", minimum: 1 });
});

test("a class declared later arrives as an instance, and each rule runs once", async () => {
  looked.length = 0;
  const order = await replying(new Shop(), {
    result: { ...good, gifts: { bob: { sku: "jam", count: 1 } } },
  }).order();
  expect(order).toBeInstanceOf(Order);
  expect(order.gifts!.bob).toBeInstanceOf(Line);
  expect([order.count, order.codes]).toEqual([2, []]);
  expect(looked.sort()).toEqual(["jam", "tea"]);
});

test("inherited, nested and async rules go back to the model in their own words", async () => {
  const bad = { email: "ann", lines: [{ sku: "tea", count: 0 }], gifts: { bob: { sku: "gone", count: 1 } } };
  const { view, requests } = watched(new Shop(), [{ result: bad }, { result: good }]);
  await view.order();
  const feedback = requests[1]!.messages.at(-1)!.content;
  expect(feedback).toContain('email: email must be an email, got "ann"');
  expect(feedback).toContain("lines[0].count: order at least one, got 0");
  expect(feedback).toContain('gifts.bob.sku: that product is sold out, got "gone"');
  expect(await pathsOf(replying(new Shop(), { result: { ...good, codes: ["long"] } }).order())).toEqual([
    "codes",
  ]);
});

test("a tool runs only on an instance that keeps its rules", async () => {
  const shop = new Shop();
  const calls = [{ ...good, by: "drone" }, good].map((args) => ({ name: "place", args }));
  await replying(shop, { calls }, "done").work();
  expect(shop.placed).toEqual([expect.any(Order)]);
  expect(shop.placed[0]!.by).toBeUndefined();
});

test("of two classes, the one that fits is built, and neither if both do", async () => {
  expect(await replying(new Shop(), '{"name":"Rex","breed":"pug"}').pet()).toBeInstanceOf(Dog);
  expect(await replying(new Shop(), '{"name":"Rex","breed":"pug"}').dog()).not.toBeInstanceOf(Puppy);
  const [issue] = await issuesOf(replying(new Shop(), '{"name":"Rex"}').pet());
  expect(issue!.message).toMatch(/more than one way/);
});
