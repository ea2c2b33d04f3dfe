// Twenty small jobs with checkable answers and no examples. A model wrote them, and labelled their answers.
// The prompts were tuned on the first twelve only.
import { isDeepStrictEqual } from "node:util";
import { llm, tool } from "llmethod";

class Reviews {
  /** Say how the customer feels about the product. */
  @llm()
  async feeling(review: string): Promise<"positive" | "negative" | "neutral"> {}
}

class Contacts {
  /** Extract the person's details from the text. */
  @llm()
  async person(text: string): Promise<{ name: string; age: number; city: string }> {}
}

class Atlas {
  /** Name the capital city of the country. */
  @llm()
  async capital(country: string): Promise<string> {}
}

class Recipes {
  /** List the ingredients that the recipe mentions. */
  @llm()
  async ingredients(recipe: string): Promise<string[]> {}
}

class Calculator {
  /** Multiply two numbers. */
  @tool()
  multiply(a: number, b: number): number {
    return a * b;
  }

  /** Work out the total price of an order. */
  @llm()
  async total(unitPrice: number, quantity: number): Promise<number> {}
}

/** You work for an online shop. */
class Orders {
  /** Look up an order by its number. */
  @tool()
  findOrder(orderNumber: string): { carrier: string; arrives: string } | null {
    return orderNumber === "A-1042" ? { carrier: "DHL", arrives: "Thursday" } : null;
  }

  /** Answer the customer's question. */
  @llm()
  async answer(question: string): Promise<string> {}
}

class Servers {
  /** Get the last line of a server's log. */
  @tool()
  readLog(server: string): string {
    return server === "db-2" ? "FATAL: out of memory, the process was killed" : "No such server.";
  }

  /** Say whether the server is running or has crashed. */
  @llm()
  async health(server: string): Promise<"running" | "crashed"> {}
}

class Library {
  /** Search the catalogue for a book by its title. */
  @tool()
  search(title: string): string {
    return /salt road/i.test(title)
      ? "The Salt Road, by Mira Okafor, published 2019, shelf F12"
      : "Not found.";
  }

  /** Find who wrote the book, and when. */
  @llm()
  async about(title: string): Promise<{ author: string; year: number }> {}
}

class Accounts {
  /** Find the id of the user who has this email address. */
  @tool()
  findUserId(email: string): number | null {
    return email === "ana@example.com" ? 5821 : null;
  }

  /** Get the balance of the user who has this id. */
  @tool()
  getBalance(userId: number): number | null {
    return userId === 5821 ? 347 : null;
  }

  /** Find the balance of the user who has this email address. */
  @llm()
  async balanceOf(email: string): Promise<number> {}
}

class Staff {
  /** Get the name of an employee's manager. */
  @tool()
  getManager(employee: string): string {
    return /tom/i.test(employee) ? "Priya Nair" : "Unknown employee.";
  }

  /** Get a person's phone number. */
  @tool()
  getPhone(name: string): string {
    return /priya/i.test(name) ? "555-0142" : /tom/i.test(name) ? "555-0199" : "Unknown person.";
  }

  /** Answer the question about our staff. */
  @llm()
  async ask(question: string): Promise<string> {}
}

class Weather {
  /** Get the temperature in a city now, in Celsius. */
  @tool()
  getTemperature(city: string): number | null {
    return { Oslo: 17, Lisbon: 11 }[city] ?? null;
  }

  /** Report the temperature in each of the two cities. */
  @llm()
  async compare(first: string, second: string): Promise<{ city: string; celsius: number }[]> {}
}

class Products {
  /** Get the price of a product. */
  @tool()
  getPrice(product: string): number | null {
    return /kettle/i.test(product) ? 43 : null;
  }

  /** Get how many of a product are in stock. */
  @tool()
  getStock(product: string): number | null {
    return /kettle/i.test(product) ? 8 : null;
  }

  /** Report the price and the stock of the product. */
  @llm()
  async report(product: string): Promise<{ price: number; stock: number }> {}
}

class Tickets {
  /** Choose the team that should handle the support ticket. */
  @llm()
  async route(ticket: string): Promise<"sales" | "billing" | "technical"> {}
}

class Bookings {
  /** Read the table booking in the message. */
  @llm()
  async read(message: string): Promise<{ guests: number; day: string; name: string }> {}
}

/** You answer questions for the guests of a hotel. */
class Hotel {
  /** Get the opening hours of one of the hotel's facilities. */
  @tool()
  openingHours(facility: string): string {
    return /pool/i.test(facility) ? "06:45 to 21:15" : "There is no such facility.";
  }

  /** Reply to the guest. */
  @llm()
  async reply(message: string): Promise<string> {}
}

class Flights {
  /** Get the latest news about a flight. */
  @tool()
  flightNews(flight: string): string {
    return flight === "LH204" ? "LH204 will not fly today because of the storm." : "Unknown flight.";
  }

  /** Give the status of the flight. */
  @llm()
  async status(flight: string): Promise<"on time" | "delayed" | "cancelled"> {}
}

class Parcels {
  /** Track a parcel. */
  @tool()
  track(code: string): { scannedIn: string; kilograms: number; sender: string } | null {
    return code === "ZX81" ? { scannedIn: "Leipzig", kilograms: 12, sender: "Acme" } : null;
  }

  /** Say where the parcel is and what it weighs. */
  @llm()
  async locate(code: string): Promise<{ city: string; weight: number }> {}
}

class School {
  /** Get the class that a student is in. */
  @tool()
  classOf(student: string): string {
    return /leo/i.test(student) ? "7C" : "Unknown student.";
  }

  /** Get the room number of a class. */
  @tool()
  roomOf(className: string): number | null {
    return className === "7C" ? 214 : null;
  }

  /** Find the number of the room in which the student has lessons. */
  @llm()
  async findRoom(student: string): Promise<number> {}
}

class Stocks {
  /** Get the price of a share. */
  @tool()
  quote(symbol: string): number | null {
    return { ACME: 132, GLOBEX: 57 }[symbol] ?? null;
  }

  /** Answer the question about shares. */
  @llm()
  async ask(question: string): Promise<string> {}
}

class Cars {
  /** Get the name of a car's owner. */
  @tool()
  getOwner(plate: string): string {
    return plate === "KX-19" ? "Ivan Petrov" : "Unknown car.";
  }

  /** Get the colour of a car. */
  @tool()
  getColour(plate: string): string {
    return plate === "KX-19" ? "orange" : "Unknown car.";
  }

  /** Describe the car that has this number plate. */
  @llm()
  async describe(plate: string): Promise<{ owner: string; colour: string }> {}
}

export interface Job {
  tools: "none" | "one" | "in a row" | "at once";
  instance: object;
  method: string;
  args: unknown[];
  isRight(value: unknown): boolean;
}

export interface Outcome {
  /** Absent if the job ended without a value. */
  value?: unknown;
  error?: string;
  /** One entry for each request: the calls that the model made, or its text. */
  replies: string[];
  inputTokens: number;
}

export const LIMITS = { temperature: 0, maxSteps: 5, maxTokens: 100 };

export async function callMethod(instance: object, name: string, args: unknown[]): Promise<unknown> {
  return (instance as Record<string, (...args: unknown[]) => unknown>)[name](...args);
}

/** A list of patterns must all occur in the result. Anything else must equal it. */
function job(tools: Job["tools"], instance: object, method: string, args: unknown[], wanted: unknown): Job {
  const patterns = Array.isArray(wanted) && wanted[0] instanceof RegExp ? (wanted as RegExp[]) : undefined;
  const isRight = (value: unknown): boolean => {
    if (!patterns) return isDeepStrictEqual(value, wanted);
    // A call written out as text is no answer, whatever else it holds.
    const text = [value].flat().join("\n");
    return patterns.every((pattern) => pattern.test(text)) && !/tool_call|"arguments"/.test(text);
  };
  return { tools, instance, method, args, isRight };
}

// prettier-ignore
export const TUNING: Job[] = [
  job("none", new Reviews(), "feeling", ["It broke after two days and nobody answers my emails."], "negative"),
  job("none", new Contacts(), "person", ["Maria Lopez, 34, moved to Denver last spring."], { name: "Maria Lopez", age: 34, city: "Denver" }),
  job("none", new Atlas(), "capital", ["Japan"], [/^[^{]{0,60}Tokyo.{0,20}$/]),
  job("none", new Recipes(), "ingredients", ["Whisk the eggs with milk, then fry them in butter."], [/^.*eggs?\n.*milk\n.*butter$/i]),
  job("one", new Calculator(), "total", [487, 36], 17532),
  job("one", new Orders(), "answer", ["When will my order A-1042 arrive?"], [/Thursday/]),
  job("one", new Servers(), "health", ["db-2"], "crashed"),
  job("one", new Library(), "about", ["The Salt Road"], { author: "Mira Okafor", year: 2019 }),
  job("in a row", new Accounts(), "balanceOf", ["ana@example.com"], 347),
  job("in a row", new Staff(), "ask", ["What is the phone number of Tom's manager?"], [/555-0142/]),
  job("at once", new Weather(), "compare", ["Oslo", "Lisbon"], [{ city: "Oslo", celsius: 17 }, { city: "Lisbon", celsius: 11 }]),
  job("at once", new Products(), "report", ["kettle"], { price: 43, stock: 8 }),
];

// prettier-ignore
export const HELD_OUT: Job[] = [
  job("none", new Tickets(), "route", ["I was charged twice on my last invoice."], "billing"),
  job("none", new Bookings(), "read", ["A table for 6 on Friday, please. The name is Chen."], { guests: 6, day: "Friday", name: "Chen" }),
  job("one", new Hotel(), "reply", ["When does the pool open?"], [/6:45/]),
  job("one", new Flights(), "status", ["LH204"], "cancelled"),
  job("one", new Parcels(), "locate", ["ZX81"], { city: "Leipzig", weight: 12 }),
  job("in a row", new School(), "findRoom", ["Leo"], 214),
  job("at once", new Stocks(), "ask", ["What do ACME and GLOBEX cost?"], [/132/, /57/]),
  job("at once", new Cars(), "describe", ["KX-19"], { owner: "Ivan Petrov", colour: "orange" }),
];
