import { setTimeout as sleep } from "node:timers/promises";
import { defineTool, human, Media, tool, ToolError, type ToolContext } from "llmethod";

const PNG = Media.fromBytes(Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), "image/png");
const TEXT_FILE = Media.fromBytes(Buffer.from("A note."), "text/plain");

interface Profile {
  /** @default "John Doe" */
  name?: string;
  /**
   * @integer
   * @default 30
   */
  age?: number;
  /** @default 95.5 */
  score?: number;
  /** @default "active" */
  status?: "active" | "inactive" | "pending";
  /** @default true */
  verified?: boolean;
}

/** The tools that the conformance tool's scenarios call, under the names that they expect. */
class Fixtures {
  /** Gives text. */
  @tool()
  test_simple_text(): string {
    return "This is a simple text response for testing.";
  }

  /** Gives an image. */
  @tool()
  test_image_content(): Media {
    return PNG;
  }

  /** Gives a sound. */
  @tool()
  test_audio_content(): Media {
    return Media.fromBytes(Buffer.from("RIFF"), "audio/wav");
  }

  /** Gives a file. */
  @tool()
  test_embedded_resource(): Media {
    return TEXT_FILE;
  }

  /** Gives an image and a file. */
  @tool()
  test_multiple_content_types(): Media[] {
    return [PNG, TEXT_FILE];
  }

  /** Fails. */
  @tool()
  test_error_handling(): void {
    throw new ToolError("This tool intentionally returns an error for testing");
  }

  /** Reports its progress. */
  @tool()
  async test_tool_with_progress(context: ToolContext): Promise<void> {
    for (const progress of [0, 50, 100]) {
      context.progress({ progress, total: 100 });
      await sleep(50);
    }
  }

  /** Who are you? */
  @tool()
  @human()
  async test_elicitation(message: string): Promise<{ username: string; email: string }> {
    return human.body();
  }

  /** Check your profile. */
  @tool()
  @human()
  async test_elicitation_sep1034_defaults(): Promise<Profile> {
    return human.body();
  }
}

const withDialect = defineTool({
  name: "json_schema_2020_12_tool",
  description: "Has a schema with definitions.",
  parameters: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
    properties: { address: { $ref: "#/$defs/address" } },
    additionalProperties: false,
  },
  run: () => "Done.",
});

export const fixtures = [new Fixtures(), withDialect];
