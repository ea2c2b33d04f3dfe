import { Exclude } from "class-transformer";
import { llm } from "llmethod";
import { pathsOf, replying, watched } from "../ask";

type Prefixed<T> = { [K in keyof T as `x_${K & string}`]: T[K] };

type Lengths<T> = { [K in keyof T as `x_${K & string}`]: NonNullable<T[K]> extends string ? number : T[K] };
type Deep<T> = T extends (infer Item)[]
  ? Deep<Item>[]
  : T extends object
    ? { [K in keyof T as `x_${K & string}`]: Deep<T[K]> }
    : T;

/** @minItems 2 */
type Dates = Dated[];

/** @format email */
type Email = string;

interface Dated {
  /** @minimum 1900 */
  year: number;
}

interface Review extends Dated {
  year: number;
  /** How good it was. @maximum 5 */
  stars: number;
  author: Email;
  /** @default "en" */
  language?: string;
}

class Account {
  /** @param name @minLength 2 */
  constructor(public name: string = "Ann") {}
  @Exclude() password = "secret";
}

class Ask {
  @llm() async review(): Promise<Prefixed<Review>> {}
  @llm() async patch(): Promise<Partial<Prefixed<Prefixed<Review>>>> {}
  @llm() async account(): Promise<Prefixed<Account>> {}
  @llm() async changed(): Promise<{ [K in keyof Dated as `x_${K}`]: `${Dated[K]}` }> {}
  @llm() async merged(): Promise<{ [K in keyof Omit<Review, "language"> as "any"]: Review[K] }> {}
  @llm() async errors(): Promise<Review & { [K in keyof Review as `${K}Error`]?: string }> {}
  @llm() async counts(): Promise<Lengths<Pick<Review, "author" | "language">>> {}
  @llm() async deep(): Promise<Deep<{ dates: Dates }>> {}
  @llm() async send(account: Prefixed<Account>): Promise<string> {}
}

const giving = (result: object) => replying(new Ask(), { result });

describe("a property that a mapped type renames", () => {
  test("keeps its own constraints, those of its alias and those that it inherits", async () => {
    const paths = await pathsOf(giving({ x_year: 3, x_stars: 9, x_author: "Ann" }).review());
    expect(paths.sort()).toEqual(["x_author", "x_stars", "x_year"]);
  });

  test("keeps its comment and its default", async () => {
    const result = { x_year: 2020, x_stars: 5, x_author: "ann@example.com" };
    const { view, requests } = watched(new Ask(), [{ result }]);
    expect(await view.review()).toEqual({ ...result, x_language: "en" });
    expect(requests[0]!.result!.properties!.x_stars).toMatchObject({ description: "How good it was." });
  });

  test("keeps its constraints through further mapped types", async () => {
    expect(await pathsOf(giving({ x_x_stars: 9 }).patch())).toEqual(["x_x_stars"]);
    expect(await giving({ x_x_stars: 4 }).patch()).toEqual({ x_x_stars: 4 });
  });

  test("keeps the constraints of a constructor's parameter", async () => {
    expect(await pathsOf(giving({ x_name: "A" }).account())).toEqual(["x_name"]);
  });

  test("drops a constraint that does not fit its new type", async () => {
    expect(await giving({ x_year: "3" }).changed()).toEqual({ x_year: "3" });
  });

  test("has no constraints if several properties get the same name", async () => {
    expect(await giving({ any: 9 }).merged()).toEqual({ any: 9 });
  });

  test("drops an alias's tag and a default that do not fit its new type", async () => {
    expect(await giving({ x_author: 3 }).counts()).toEqual({ x_author: 3 });
  });

  test("has no constraints if its type does not come from the original's", async () => {
    const result = {
      year: 2020,
      stars: 5,
      author: "ann@example.com",
      language: "en",
      authorError: "Unknown.",
    };
    expect(await giving(result).errors()).toEqual(result);
  });

  test("keeps its constraints at any depth", async () => {
    const dates = (...years: number[]) => giving({ x_dates: years.map((x_year) => ({ x_year })) }).deep();
    expect(await pathsOf(dates(2020))).toEqual(["x_dates"]);
    expect(await pathsOf(dates(2020, 3))).toEqual(["x_dates[1].x_year"]);
  });

  test("is not sent if it has @Exclude", async () => {
    const { view, requests } = watched(new Ask(), ["ok"]);
    await view.send({ x_name: "Ann", x_password: "secret" });
    expect(JSON.stringify(requests)).not.toContain("secret");
  });
});
