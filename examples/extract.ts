// Turns an email into a checked, nested value.
import { llm } from "llmethod";
import "./model";

interface Order {
  customer: {
    name: string;
    /** @format email */
    email: string;
  };
  /** One for each product. */
  items: {
    product: string;
    /**
     * @integer
     * @minimum 1
     */
    quantity: number;
  }[];
  delivery: {
    city: string;
    speed: "standard" | "express";
    /** When it must have arrived. */
    deadline: Date;
  };
}

/** You work at the order desk of an office supplier. */
class OrderDesk {
  /** Extract the order from a customer's email. */
  @llm()
  async readOrder(email: string): Promise<Order> {}
}

const email = `Hello,

Please send 3 desk lamps and 12 notebooks to our office in Lisbon.
We need them by 2027-03-15 at 09:00 UTC, so please ship them express.

Thanks,
Maria Keller
maria.keller@example.com`;

async function main(): Promise<void> {
  const order = await new OrderDesk().readOrder(email);
  console.log(order);
  console.log(
    `Due on a ${order.delivery.deadline.toLocaleDateString("en", { weekday: "long", timeZone: "UTC" })}`,
  );
}

void main();
