// Records a run as OpenTelemetry spans, and prints each as it ends.
import { ConsoleSpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { configure, llm, tool } from "llmethod";
import { traced } from "llmethod/telemetry";
import "./model";

const provider = new NodeTracerProvider({
  spanProcessors: [new SimpleSpanProcessor(new ConsoleSpanExporter())],
});
provider.register();
configure({ onEvent: traced() });

class Weather {
  /** The temperature in a city, in degrees Celsius. */
  @tool()
  temperature(city: string): number {
    return city === "Oslo" ? -4 : 21;
  }

  /** Look up the temperature, and say whether one needs a coat. */
  @llm()
  async needsCoat(city: string): Promise<boolean> {}
}

void provider.getTracer("example").startActiveSpan("GET /coat", async (span) => {
  console.log("Needs a coat:", await new Weather().needsCoat("Oslo"));
  span.end();
  await provider.shutdown();
});
