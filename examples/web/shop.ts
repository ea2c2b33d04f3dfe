// Stands in for a shop's database and its sign-in.
import { parse } from "hono/utils/cookie";

export interface Order {
  id: number;
  item: string;
  euros: number;
  status: "on its way" | "delivered" | "refunded";
}

export interface Customer {
  id: string;
  orders: Order[];
}

const customers: Customer[] = [
  {
    id: "ann",
    orders: [
      { id: 1042, item: "Trail boots", euros: 129, status: "delivered" },
      { id: 1077, item: "Rain jacket", euros: 89, status: "on its way" },
    ],
  },
  { id: "bob", orders: [{ id: 2051, item: "Two-person tent", euros: 240, status: "delivered" }] },
];

/** Anyone can set this cookie. In a real shop, check a signed session here. */
export function customerOf(request: Request): Customer | undefined {
  const { customer } = parse(request.headers.get("cookie") ?? "");
  return customers.find(({ id }) => id === customer);
}
