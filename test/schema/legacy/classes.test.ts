import { IsEmail, Length, ValidateBy, ValidateNested } from "class-validator";
import { llm } from "llmethod";
import { Max } from "llmethod/validator";
import { issuesOf, replying, watched } from "../ask";

const IsFree = () =>
  ValidateBy({
    name: "isFree",
    validator: { validate: async (name) => name !== "root", defaultMessage: () => "that name is taken" },
  });

class Named {
  @Length(2, 8) @IsFree() name!: string;
}

class Member extends Named {
  @IsEmail() email!: string;
  @Max(120) age!: number;
}

class Team {
  @ValidateNested({ each: true }) members!: Member[];
}

class Club {
  @llm() async team(): Promise<Team> {}
}

test("class-validator's own decorators, and ours, shape the request", async () => {
  const { view, requests } = watched(new Club(), [
    { result: { members: [{ name: "Ann", email: "ann@example.com", age: 42 }] } },
  ]);
  expect((await view.team()).members).toEqual([expect.any(Member)]);
  expect(requests[0]!.result!.properties!.members!.items).toMatchObject({
    properties: { name: { minLength: 2, maxLength: 8 }, email: { format: "email" }, age: { maximum: 120 } },
  });
});

test("and are checked: nested, inherited, custom and async", async () => {
  const result = { members: [{ name: "root", email: "root", age: 200 }] };
  expect(await issuesOf(replying(new Club(), { result }).team())).toEqual([
    { path: "members[0].email", message: 'email must be an email, got "root"' },
    { path: "members[0].age", message: "age must not be greater than 120, got 200" },
    { path: "members[0].name", message: 'that name is taken, got "root"' },
  ]);
});
