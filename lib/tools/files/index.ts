import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Tool } from "../../index";
import { checkSettings, refuse } from "../../internal";
import { Folder, withFileErrors, type ByteRange } from "./folder";
import { builtInTool, stringParameters } from "../define";

export interface FilesOptions {
  /** Every path must lead to a place inside this folder. Default: the working folder. */
  root?: string;
  /** Leaves out `write`, `append` and `remove`. */
  readOnly?: boolean;
  /** The most to read or write in one call. Default 10,000,000. */
  maxBytes?: number;
}

/**
 * `read`, `write`, `append`, `ls`, `find`, `stat` and `remove`. A call needs confirmation if it reads credentials,
 * changes a file that the run did not create, or writes one that other programs execute.
 */
export function files(options: FilesOptions = {}): Tool[] {
  checkSettings("files", options, ["root", "readOnly", "maxBytes"]);
  const root = resolve(options.root ?? ".");
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory())
    refuse("files", `the root ${root} is not a folder. Create it first.`);
  const tools = fileTools(new Folder({ roots: [root], maxBytes: options.maxBytes }));
  return options.readOnly ? tools.filter((tool) => tool.parts.readOnly) : tools;
}

export function fileTools(folder: Folder): Tool[] {
  const filename = "The path of the file";
  const changing = (name: "write" | "append", description: string): Tool =>
    builtInTool<{ filename: string; content: string }>({
      name,
      description,
      parameters: stringParameters({ filename, content: "The text" }),
      confirm: (args) => folder.writeNeedsApproval(args.filename),
      run: (args) => withFileErrors(args.filename, () => folder[name](args.filename, args.content)),
    });
  return [
    builtInTool<{ filename: string } & ByteRange>({
      name: "read",
      description: "Reads a text file. Read a large one in parts.",
      parameters: {
        type: "object",
        properties: {
          filename: { type: "string", description: filename },
          offset: {
            type: "integer",
            description: "The byte to start at, from the end if negative. Default: 0",
          },
          length: { type: "integer", minimum: 1, description: "How many bytes. Default: all the rest" },
        },
        required: ["filename"],
        additionalProperties: false,
      },
      readOnly: true,
      confirm: (args) => folder.readNeedsApproval(args.filename, args),
      run: (args) => withFileErrors(args.filename, () => folder.read(args.filename, args)),
    }),
    changing("write", "Writes a text file, in place of any earlier content. Creates its folders."),
    changing("append", "Adds text to the end of a file."),
    builtInTool<{ dir?: string }>({
      name: "ls",
      description: "Lists a folder. The names of folders end in /.",
      parameters: stringParameters({ "dir?": "The folder. Default: ." }),
      readOnly: true,
      run: ({ dir }) => withFileErrors(dir || ".", () => folder.list(dir || ".")),
    }),
    builtInTool<{ pattern: string; directory?: string }>({
      name: "find",
      description: "Finds files by name, in a folder and all beneath it.",
      parameters: stringParameters({
        pattern: "A glob, such as *.md",
        "directory?": "The folder. Default: .",
      }),
      readOnly: true,
      run: ({ pattern, directory }, { signal }) =>
        withFileErrors(directory || ".", () => folder.find(pattern, directory || ".", signal)),
    }),
    builtInTool<{ filepath: string }>({
      name: "stat",
      description: "Gives the kind, mode, size and time of change of a file or folder.",
      parameters: stringParameters({ filepath: filename }),
      readOnly: true,
      run: ({ filepath }) => withFileErrors(filepath, () => folder.describe(filepath)),
    }),
    builtInTool<{ location: string }>({
      name: "remove",
      description: "Removes a file.",
      parameters: stringParameters({ location: filename }),
      confirm: ({ location }) => folder.removeNeedsApproval(location),
      run: ({ location }) => withFileErrors(location, () => folder.remove(location)),
    }),
  ];
}
