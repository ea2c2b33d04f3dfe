// A project of many files whose signatures and bodies use large packages.
import fs from "node:fs";
import path from "node:path";

export const PACKAGES = {
  "@octokit/types": "19.0.0",
  "@types/node": "20.19.43",
  "drizzle-orm": "0.45.4",
  stripe: "23.4.0",
  zod: "4.7.0",
};

const STRIPE_TYPES = [
  "CustomerCreateParams",
  "RefundCreateParams",
  "PayoutCreateParams",
  "CouponCreateParams",
];
const ROUTES = [
  "POST /repos/{owner}/{repo}/issues",
  "PATCH /repos/{owner}/{repo}",
  "POST /repos/{owner}/{repo}/pulls",
];

const SHARED = `import { integer, pgTable, text, timestamp } from "drizzle-orm/pg-core";
export const users = pgTable("users", { id: integer().primaryKey(), name: text().notNull(), joined: timestamp() });
export type User = typeof users.$inferSelect;
`;

/** A class of four methods. Stock tsc accepts it too. */
function service(n) {
  return `import type { Endpoints } from "@octokit/types";
import { llm, tool } from "llmethod";
import type Stripe from "stripe";
import { z } from "zod";
import type { User } from "../schema.js";

export const ticket = () => z.object({ title${n}: z.string(), urgency: z.enum(["low", "high"]) });

export interface Order {
  /** As printed on the receipt. */
  id${n}: string;
  lines: { item: string; count: number }[];
}

/** You run shop number ${n}. */
export class Service {
  constructor(private readonly stripe?: Stripe) {}

  /** Call the payment service. */
  @tool() async pay(params: Stripe.${STRIPE_TYPES[n % STRIPE_TYPES.length]}) {
    const customer = await this.stripe!.customers.create({ description: JSON.stringify(params) });
    return { id: customer.id };
  }

  /** Call the repository. */
  @tool() change(request: Endpoints["${ROUTES[n % ROUTES.length]}"]["parameters"]): string {
    return request.repo;
  }

  /** Read an order from an email. */
  @llm() read(email: string, from: User): Promise<Order> {
    return llm.body(email, from);
  }

  /** Write a ticket. */
  @llm() report(complaint: string): Promise<z.infer<ReturnType<typeof ticket>>> {
    return llm.body(complaint);
  }
}
`;
}

/** Writes the project, whose src/main.ts imports each of its `size` other files. */
export function writeLargeProject(root, size) {
  const write = (file, content) => {
    fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
    fs.writeFileSync(path.join(root, file), typeof content === "string" ? content : JSON.stringify(content));
  };
  write("package.json", { type: "module", private: true, dependencies: PACKAGES });
  write("tsconfig.json", {
    compilerOptions: {
      target: "es2022",
      module: "nodenext",
      strict: true,
      skipLibCheck: true,
      types: ["node"],
      rootDir: "src",
      outDir: "out",
      declaration: false,
      sourceMap: false,
      plugins: [{ transform: "llmethod/transformer", transformProgram: true }],
    },
    include: ["src"],
  });
  write("src/schema.ts", SHARED);
  const names = Array.from({ length: size }, (_, n) => `area${n % 25}/service${n}`);
  names.forEach((name, n) => write(`src/${name}.ts`, service(n)));
  write("src/main.ts", names.map((name) => `import "./${name}.js";\n`).join(""));
}
